// cumsum. A team goes along a lane in rounds, in which each member takes a pack, and they scan the
// packs' totals. Lanes that are too few to fill the device are split into chunks: a first launch
// leaves each chunk's total in the workspace, and a team starts from those before its own.
#pragma once

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct ScanPlan {
  enum { x, out, operands };

  Walk<operands> lanes;
  PackWalk<operands> packs;  ///< Of a lane.
  Teams teams;               ///< Its splits are the chunks.
  int64_t chunk_packs = 0;   ///< A whole number of rounds.
  bool is_exclusive = false;
  bool is_reversed = false;
};

struct Scanner {
  Launcher<ScanPlan> launch = nullptr;
  int width = 1;  ///< Of a pack.
  int64_t state_bytes = 0;
};

Scanner cumsum_scanner(DType dtype);

}  // namespace opdock::gpu
