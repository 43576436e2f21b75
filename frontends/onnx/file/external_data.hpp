// The files beside a model that hold its tensors.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "file/mapped_file.hpp"

namespace opdock::onnx {

/// The entries of TensorProto.external_data.
using ExternalPlace = std::map<std::string, std::string>;

class ExternalData {
 public:
  explicit ExternalData(const std::filesystem::path& model) : model_(model) {}

  /// The bytes at `place`: `default_length` of them, if it gives no length. Each file is mapped
  /// once, and only if it is within the model's folder.
  MappedFile read(const ExternalPlace& place, uint64_t default_length);

  /// Of the model's own file, and of those that were read so far.
  uint64_t stored_bytes() const;

 private:
  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::filesystem::path, MappedFile> files_;
  uint64_t mapped_bytes_ = 0;
};

}  // namespace opdock::onnx
