// Note [Paths are UTF-8]
// A path in a string is UTF-8 on every system. On Windows, std::filesystem::path would read such a
// string in another encoding, so make a path from text only with `from_utf8`.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace opdock::core {

inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

inline std::filesystem::path from_utf8(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

}  // namespace opdock::core
