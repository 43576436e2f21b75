// Pooling in f32 of images whose last axis is dense. The taps along the other axes are folded into
// a padded line first, and the taps along that line after them.
#pragma once

#include <opdock/sdk/window.hpp>

#include "simd/folds.hpp"

namespace opdock::cpu {

/// Some lines of the output, which have the same taps along the other axes.
struct PooledLines {
  std::byte* out;
  const std::byte* x;
  int64_t count;
  // In bytes: from one line to the next, and from a line's `x` to each line that it folds.
  int64_t out_stride;
  int64_t x_stride;
  Ints shifts;

  sdk::WindowAxis along;
  /// A sum is divided by `counted` times its element of `counts`, which has `pooled_overrun` more.
  float counted;
  const float* counts;

  /// A padded line for each, `pitch` elements apart. Outside the elements of x, they hold the
  /// identity of the fold, for `pooled_overrun` more outputs than there are.
  float* padded;
  int64_t pitch;
};

inline constexpr int64_t pooled_overrun = 16;

/// Gives false if a mean is not finite.
using PoolLines = bool (*)(const PooledLines& lines);

/// For a sum or a maximum.
PoolLines find_pool_lines(Fold fold);

}  // namespace opdock::cpu
