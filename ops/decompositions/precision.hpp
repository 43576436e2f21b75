// What decompositions share.
//
// Note [Halves in decompositions]
// A decomposition with more than one rounding step widens f16 and bf16 to f32 first. The core casts
// its result back, so that it is rounded once, as a kernel's is.
#pragma once

#include <cmath>
#include <limits>
#include <opdock/generated/builder.hpp>

namespace opdock::decompositions {

using sdk::Builder;
using sdk::Operand;

/// An absent operand stays absent.
inline Operand widened(Builder& builder, Operand x) {
  return x && is_half(x.dtype()) ? builder.cast(x, DType::f32) : x;
}

/// `means_of(widened(x))`, which is linear and divides sums. Where one of those overflows, the mean
/// comes from x scaled down, which would lose the smallest terms of the others.
template <class Means>
Operand means_without_overflow(Builder& b, Operand x, Means means_of) {
  const Operand wide = widened(b, x);
  const Operand plain = means_of(wide);
  if (x.dtype() == DType::f16) return plain;
  return b.where(b.less(b.abs(plain), std::numeric_limits<double>::infinity()), plain,
                 b.mul(means_of(b.mul(wide, 0x1p-64)), 0x1p64));
}

/// For indices and counts that stay within `reach`, and for the numbers that they meet. Every
/// device has i32, while i64 may be slow or emulated.
inline DType index_dtype(double reach) {
  return reach < std::numeric_limits<int32_t>::max() ? DType::i32 : DType::i64;
}

/// 0, 1, ..., count - 1, in that dtype. `further` bounds what is added to them, either way.
inline Operand places_up_to(Builder& builder, int64_t count, int64_t further = 0) {
  const double reach = static_cast<double>(count) + std::abs(static_cast<double>(further));
  return builder.iota(count, index_dtype(reach));
}

/// x as `dtype`, converted in each run even if it is constant. A plain cast of a constant is
/// folded, and a plan would then hold an expanded weight for good.
inline Operand converted_in_each_run(Builder& builder, Operand x, DType dtype) {
  const Operand temporary = builder.allocate(x.dtype(), x.shape());
  builder.copy_into(temporary, x);
  return x.dtype() == dtype ? temporary : builder.cast(temporary, dtype);
}

}  // namespace opdock::decompositions
