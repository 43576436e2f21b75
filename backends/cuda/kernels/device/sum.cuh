// A running sum whose error does not grow with its length.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <type_traits>

namespace opdock::gpu {

/// No sum overflows whose terms are scaled by this, but the smallest of them are lost.
inline constexpr float overflow_scale = 0x1p-64F;

/// A term costs one addition. Call `settle` after at most 16, or their roundings can add up to
/// more than the tolerance.
template <class Number>
class Sum {
 public:
  __device__ __forceinline__ void add(Number term) { recent_ += term; }

  /// Moves the recent terms into the total, and keeps what that rounded away for the next time.
  __device__ __forceinline__ void settle() {
    if constexpr (std::is_floating_point_v<Number>) {
      const Number next = total_ + recent_;
      recent_ = std::isfinite(next) ? (total_ - next) + recent_ : 0;
      total_ = next;
    }
  }

  __device__ __forceinline__ Number value() const { return total_ + recent_; }

 private:
  Number total_ = 0;
  Number recent_ = 0;
};

}  // namespace opdock::gpu
