// rotary. A thread turns a pack of pairs, or copies a pack of the elements that stay.
#pragma once

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct RotaryPlan {
  enum { out, x, cosines, sines, operands };
  static constexpr int width = 4;

  /// Leads to the first element of each pair.
  PackWalk<operands> pairs;
  Offsets<2> to_second;
  /// The elements after the pairs, if there are any.
  PackWalk<2> rest;
  Offsets<2> to_rest;
  int64_t items = 0;
  DType dtype = {};
  Grid grid;
};

void launch_rotary(const RotaryPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
