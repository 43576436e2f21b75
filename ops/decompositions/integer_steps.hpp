// What the decompositions of 8-bit products share.
#pragma once

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

/// x less its zero point, in i32. The zero point may be absent.
inline Operand steps_of(Builder& b, Operand x, Operand zero, bool is_unsigned = false) {
  const auto as_meant = [&](Operand bytes) {
    return is_unsigned ? b.bitcast(bytes, DType::u8) : bytes;
  };
  const Operand wide = x.is_constant() ? converted_in_each_run(b, as_meant(x), DType::i32)
                                       : b.cast(as_meant(x), DType::i32);
  return zero ? b.sub(wide, b.cast(as_meant(zero), DType::i32)) : wide;
}

/// A value for each channel, with extents of 1 for the axes that follow the channels. An absent
/// operand stays absent.
inline Operand before_axes(Builder& b, Operand values, int64_t count) {
  if (!values) return values;
  std::vector<int64_t> shape(static_cast<size_t>(count + 1), 1);
  shape[0] = values.extent(0);
  return b.reshape(values, shape);
}

/// The steps of quantized_matmul and quantized_conv after their sums.
template <class Args>
Operand requantized(Builder& b, const Args& args, Operand sums, int64_t axes_after_channels) {
  const auto per_channel = [&](Operand values) {
    return before_axes(b, values, axes_after_channels);
  };
  Operand real = b.cast(sums, DType::f32);
  if (args.bias()) real = b.add(real, per_channel(args.bias()));
  const Operand scaled = b.mul(real, per_channel(args.scale()));
  const bool has_relu = args.activation() == decltype(args.activation())::relu;
  return b.quantize(has_relu ? b.relu(scaled) : scaled, 1.0, args.out_zero_point());
}

}  // namespace opdock::decompositions
