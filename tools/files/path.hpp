#pragma once

#include <concepts>
#include <utility>

#include "system/unicode.hpp"

namespace opdock::tools {

/// A parameter that takes a path, or the text of one. See Note [Paths are UTF-8].
struct Path : std::filesystem::path {
  Path(std::filesystem::path other) : std::filesystem::path(std::move(other)) {}
  Path(const std::convertible_to<std::string_view> auto& text) : Path(core::from_utf8(text)) {}
};

}  // namespace opdock::tools
