// The files beside a model that hold its tensors.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "reading/input_file.hpp"

namespace opdock::onnx {

/// The entries of TensorProto.external_data.
using ExternalPlace = std::map<std::string, std::string>;

class ExternalData {
 public:
  /// Where a tensor's elements are.
  struct Piece {
    std::string location;
    InputFile* file;
    uint64_t offset;
    uint64_t bytes;
  };

  /// The files are in `folder`, or else beside `model`. If both are empty, every file is refused.
  ExternalData(std::filesystem::path model, std::filesystem::path folder)
      : model_(std::move(model)), folder_(std::move(folder)) {}

  /// It has `default_length` bytes if `place` gives no length. Only a file within the folder is
  /// taken.
  Piece find(const ExternalPlace& place, uint64_t default_length);
  /// From `offset` within the piece on.
  static void read(const Piece& piece, uint64_t offset, std::span<std::byte> target);

  /// Of the files that were found so far.
  uint64_t stored_bytes() const { return stored_bytes_; }
  bool is_used() const { return !files_.empty(); }
  void check_unchanged() const;

 private:
  struct Entry {
    std::string location;
    InputFile file;
  };

  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::filesystem::path folder_;
  std::map<std::filesystem::path, Entry> files_;
  uint64_t stored_bytes_ = 0;
};

}  // namespace opdock::onnx
