// Long sums of floats.
#pragma once

#include <cmath>

namespace opdock::cpu {

/// No number of terms that are scaled by this can overflow.
inline constexpr double overflow_scale = 0x1p-64;

/// A sum of partial sums whose error does not grow with their number. For f32 the width of a double
/// is enough; for f64 the rounding errors are summed too.
template <class T>
struct FloatSum;

template <>
struct FloatSum<float> {
  double sum = 0;

  void absorb(double partial) { sum += partial; }
  double total() const { return sum; }
};

template <>
struct FloatSum<double> {
  double sum = 0;
  double lost = 0;

  void absorb(double partial) {
    const double rounded = sum + partial;
    const double taken = rounded - sum;
    lost += (sum - (rounded - taken)) + (partial - taken);
    sum = rounded;
  }
  double total() const { return std::isfinite(sum) ? sum + lost : sum; }
};

}  // namespace opdock::cpu
