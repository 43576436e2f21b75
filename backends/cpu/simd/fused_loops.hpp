// Loops that do the work of a few neighbouring steps of a chain, with the same bits.
//
// A chain's first loop only waits for its loads, and its last only for its stores. Where the steps
// are cheap those waits are most of the time, and in one loop they overlap.
#pragma once

#include <span>
#include <vector>

#include "simd/functor_loops.hpp"

namespace opdock::cpu {

struct FusedStep {
  /// As an operand, the result of the step before.
  static constexpr int previous = -1;

  FunctorId functor;
  /// Each is `previous`, or the number of an input of the loop. Those are numbered as they appear.
  std::vector<int> operands;
};

struct FusedLoop {
  /// The type T of every step's operator.
  DType dtype;
  std::vector<FusedStep> steps;
  Loop loop;
};

std::span<const FusedLoop> fused_loops();

}  // namespace opdock::cpu
