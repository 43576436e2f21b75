// A file, mapped read-only.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace opdock::onnx {

/// Copies share the mapping.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Its errors do not name the file.
MappedFile map_file(const std::filesystem::path& path);

std::filesystem::path path_from_utf8(std::string_view text);

}  // namespace opdock::onnx
