// cumsum. A thread goes along one chunk of a lane. If lanes have several, a first launch leaves
// each chunk's total in the workspace, and a thread starts from those before its own.
#pragma once

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct ScanPlan {
  enum { x, out, totals, chunk, operands };

  Walk<operands> chunks;  ///< Gives the start of a lane, and the number of a chunk.
  Offsets<2> origin;      ///< From there to the element that is added first.
  Offsets<2> to_next;
  int64_t length = 0;
  int64_t chunk_length = 0;
  bool is_exclusive = false;
  DType dtype = {};
  Grid grid;

  static constexpr int64_t total_size = 8;
};

Launcher<ScanPlan> cumsum_launcher(DType dtype);

}  // namespace opdock::gpu
