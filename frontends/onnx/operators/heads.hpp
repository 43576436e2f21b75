// Views between ONNX Runtime's layout for attention, with all heads in the last axis, and ours.
#pragma once

#include "operators/conversion.hpp"

namespace opdock::onnx {

/// [batch, positions, heads, size], from a tensor with the heads in its last axis.
inline Tensor split_into_heads(const Tensor& x, int64_t heads, std::string_view name) {
  if (x.rank() != 3 || heads < 1 || x.shape()[2] % heads != 0) {
    reject(fmt::format("{} must be [batch, positions, {} heads * size], but is {}", name, heads,
                       to_string(x.shape())));
  }
  return reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads});
}

/// Undoes that for a result of `attention`.
inline Tensor with_heads_joined(const Tensor& y, DType dtype) {
  const Ints shape = y.shape();
  return as_dtype(reshape(transpose(y, 1, 2), {shape[0], shape[2], shape[1] * shape[3]}), dtype);
}

}  // namespace opdock::onnx
