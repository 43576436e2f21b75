// The passes of a fast Fourier transform.
//
// Note [Stockham]
// A pass of radix r turns each transform of length r * m into r of length m, from one buffer into
// another, and interleaves them so that the last pass leaves the results in order. All transforms
// of a pass lie side by side, in runs that grow by a factor of r. A vector takes a part of a run,
// so its lanes never meet. Several signals are transformed as a first run that is longer than 1.
#pragma once

#include <cstdint>

namespace opdock::cpu {

inline constexpr int64_t largest_radix = 61;
/// Passes may read and write so many elements past the end of a buffer.
inline constexpr int64_t fourier_overrun = 16;

template <class T>
struct SplitComplex {
  T* re;
  T* im;
};

template <class T>
struct FourierPass {
  /// 2, 4, or odd.
  int64_t radix;
  /// Of the transforms that it leaves.
  int64_t length;
  int64_t run;
  /// Element `k * root_step` is exp(-2 pi i k / (radix * length)).
  SplitComplex<const T> roots;
  int64_t root_step;
  SplitComplex<T> from;
  SplitComplex<T> to;
};

void run_fourier_pass(const FourierPass<float>& pass);
void run_fourier_pass(const FourierPass<double>& pass);

}  // namespace opdock::cpu
