// A copy between any two layouts.
#pragma once

#include "layout/tiling.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {

class StridedCopy {
 public:
  /// In `axes`, operand 0 is the target and operand 1 the source.
  StridedCopy(Axes axes, DType dtype, int thread_budget);

  void run(void* target, const void* source) const;

 private:
  Tiling tiling_;
  CopyTile copy_tile_;
  int threads_;
};

}  // namespace opdock::cpu
