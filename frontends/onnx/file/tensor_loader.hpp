// Makes tensors of those that a model file stores.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "file/external_data.hpp"
#include "file/graph.hpp"

namespace opdock::onnx {

class TensorLoader {
 public:
  /// `mapping` keeps the model file's bytes alive; without it, every tensor is a copy. `host` must
  /// work in host memory.
  TensorLoader(const std::filesystem::path& model, std::shared_ptr<const void> mapping, Device host)
      : external_(model), mapping_(std::move(mapping)), host_(host) {}

  /// A read-only view of the file if it is large and its stored form allows it; else a copy.
  Tensor load(StoredTensor stored);
  uint64_t stored_bytes() const { return external_.stored_bytes(); }

 private:
  ExternalData external_;
  std::shared_ptr<const void> mapping_;
  Device host_;
};

}  // namespace opdock::onnx
