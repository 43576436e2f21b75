// Files that hold one input or output, as ONNX's test data does.
#pragma once

#include <filesystem>
#include <opdock/onnx_value.hpp>

namespace opdock::onnx {

/// A TensorProto of numbers.
Tensor read_tensor_file(const std::filesystem::path& file, Device device);
/// See od_onnx_read_value.
ModelValue read_value_file(const std::filesystem::path& file, const od_model_port& port,
                           Device device);

}  // namespace opdock::onnx
