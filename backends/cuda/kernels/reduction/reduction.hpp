// sum, mean, max, min and argmax. A team reduces each output, or each pack of outputs where those
// are the neighbours in x. See Note [Teams].
#pragma once

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct ReductionPlan {
  enum { x, out };

  PackWalk<2> outputs;
  PackWalk<1> terms;
  Teams teams;
  Teams finishers;  ///< Of a second launch, which merges the states that the splits leave.
  DType dtype = {};
  double divisor = 1;        ///< Of a sum.
  bool is_mirrored = false;  ///< Makes the largest the smallest.
};

/// One compiled kernel.
struct Reducer {
  Launcher<ReductionPlan> launch = nullptr;
  int output_width = 1;
  int term_width = 1;
  size_t state_bytes = 0;  ///< For one pack of outputs.
};

Reducer sum_reducer(DType dtype, bool packs_outputs);
Reducer extreme_reducer(DType dtype, bool packs_outputs);
Reducer argmax_reducer(DType dtype, bool packs_outputs);

}  // namespace opdock::gpu
