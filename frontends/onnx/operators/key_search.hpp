// Looks each element of a tensor up in a list of keys, with calls that any device has.
#pragma once

#include <opdock/cpp/tensor.hpp>

namespace opdock::onnx {

/// For each element of `x`, as i64, the position of the last key that equals it, or else the number
/// of keys. A NaN equals a NaN. `keys` is a list on the host. Both hold integers, or both floats.
Tensor position_among(const Tensor& keys, const Tensor& x);

}  // namespace opdock::onnx
