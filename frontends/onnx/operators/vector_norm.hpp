// The p-norm, which ReduceL2, LpNormalization and GlobalLpPool share.
#pragma once

#include <limits>

#include "operators/conversion.hpp"

namespace opdock::onnx {

/// The norm of f32 or f64 over some axes, as `unit` * `root`, with the axes kept. The powers are
/// those of x over its largest magnitude, so they neither overflow nor all underflow.
struct VectorNorm {
  VectorNorm(const Tensor& x, Ints axes, int64_t p)
      : unit(unit_of(x, axes)), root(root_of_powers(x / unit, axes, p)) {}

  /// The largest magnitude; but 1 where that is zero, infinite or NaN.
  Tensor unit;
  /// The norm of x in that unit.
  Tensor root;

 private:
  static Tensor unit_of(const Tensor& x, Ints axes) {
    if (x.element_count() == 0) return sum(x, axes, true) + 1;
    const Tensor largest = maximum(max(x, axes, true), -min(x, axes, true));
    const Tensor is_finite = less(largest, std::numeric_limits<double>::infinity());
    return where(logical_and(is_finite, greater(largest, 0)), largest, 1);
  }

  static Tensor root_of_powers(const Tensor& x, Ints axes, int64_t p) {
    if (p == 1) return sum(abs(x), axes, true);
    if (p == 2) return sqrt(sum(x * x, axes, true));
    return pow(sum(pow(abs(x), p), axes, true), 1 / static_cast<double>(p));
  }
};

}  // namespace opdock::onnx
