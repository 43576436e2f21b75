// ONNX Runtime's tensors as opdock's, without a copy.
#pragma once

#include <opdock/cpp/tensor.hpp>
#include <optional>
#include <span>

#include "api.hpp"

namespace opdock::ort {

/// Absent for a type that has no dtype, such as int4.
std::optional<DType> dtype_of_element(ONNXTensorElementDataType element);

/// Valid while the OrtValue is. A tensor of strings is refused.
struct TensorView {
  explicit TensorView(const OrtValue* value);

  ONNXTensorElementDataType element{};
  Ints shape;
  /// Only an address, if it is on a device. See Note [Addresses for opaque memory].
  std::span<std::byte> bytes;
  bool is_on_device;
};

/// It is on `host` if it is in host memory. A type that has no dtype gives a list of its bytes.
Tensor tensor_of(const OrtValue* value, Device host);

/// Both are row-major and of one size, on any devices. `source` is not needed afterwards.
void copy_into(const Tensor& target, const Tensor& source);

}  // namespace opdock::ort
