// Tensors of indices, as translations read and make them.
#pragma once

#include <fmt/core.h>

#include "operators/conversion.hpp"

namespace opdock::onnx {

inline Tensor indices_of(const NodeCall& call, size_t input) {
  const Tensor& indices = call.input(input);
  if (!is_integer(indices.dtype())) {
    reject(fmt::format("the indices must be i64 or i32, not {}", name_of(indices.dtype())));
  }
  return as_dtype(indices, DType::i64);
}

/// Moves negative values out of the range in which they would count from the end.
inline Tensor with_no_way_back(const Tensor& indices, int64_t extent) {
  return where(less(indices, 0), indices - extent, indices);
}

/// 0, 1, ... along one axis, in a shape that broadcasts to `shape`.
inline Tensor positions_along(const NodeCall& call, Ints shape, int64_t axis) {
  return padded_to_rank(iota(shape[axis], DType::i64, call.host()), std::ssize(shape) - axis);
}

}  // namespace opdock::onnx
