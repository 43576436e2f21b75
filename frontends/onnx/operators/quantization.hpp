// What the translations of quantized operators share.
#pragma once

#include "operators/conversion.hpp"

namespace opdock::onnx {

/// A scale or a zero point that holds one value, or one for each position along an axis of x, in a
/// shape that broadcasts to x. An absent one stays absent.
Tensor per_position(const Tensor& parameter, const Tensor& x, int64_t axis);
/// A scale or a zero point with a value for each block along an axis, repeated for each of `extent`
/// positions.
Tensor per_block(const Tensor& parameter, int64_t axis, int64_t block_size, int64_t extent,
                 Device host);

struct DynamicQuantization {
  Tensor values;
  Tensor scale;
  Tensor zero_point;
};
/// As DynamicQuantizeLinear does.
DynamicQuantization quantize_dynamically(const Tensor& x, Device host);

/// DequantizeLinear of a constant matrix of integers as `dequantize_blocks`, which a product can
/// read without expanding it. The zero point may be absent. Absent if the matrix does not suit
/// that.
Tensor dequantized_in_blocks(const NodeCall& call, const Tensor& x, const Tensor& scale,
                             const Tensor& zero, int bits);

}  // namespace opdock::onnx
