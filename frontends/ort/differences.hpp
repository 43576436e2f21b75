// Nodes that opdock can run, but with another result than ONNX Runtime's. docs/onnx.md has the
// meanings, under "Where the standard is unclear". An application that adds the provider must keep
// its results, so ONNX Runtime keeps these nodes.
#pragma once

#include <optional>
#include <string_view>

#include "graph.hpp"

namespace opdock::ort {

/// What would differ, if anything.
std::optional<std::string_view> difference_in(Node node);

}  // namespace opdock::ort
