// A file that is read in pieces, and that must not change between the first piece and the last.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>

namespace opdock::onnx {

/// It is never mapped, since a mapping shows later changes, and faults if the file is shortened.
/// Its errors do not name the file.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  /// A file whose content is in memory. That must outlive this object.
  explicit InputFile(std::span<const std::byte> content)
      : content_(content), size_(content.size()) {}

  /// As it was at first.
  uint64_t size() const { return size_; }
  /// The piece lies within `size`.
  void read(uint64_t offset, std::span<std::byte> piece);
  /// Frees the file's descriptor until the next read.
  void close() { stream_.close(); }
  /// Call it after the last read. It throws if the pieces may be of different versions of the file.
  void check_unchanged() const;

 private:
  /// Empty for a file in memory.
  std::filesystem::path path_;
  std::span<const std::byte> content_;
  uint64_t size_ = 0;
  std::filesystem::file_time_type written_;
  std::ifstream stream_;
};

std::filesystem::path path_from_utf8(std::string_view text);

}  // namespace opdock::onnx
