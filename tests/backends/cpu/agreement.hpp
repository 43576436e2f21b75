// Runs one call on the cpu and the reference devices, and compares them as the schema allows.
#pragma once

#include <optional>

#include "support/difference.hpp"

namespace opdock::test {

/// With the host fallback forbidden, and a budget of three threads, which divides few sizes evenly.
Device cpu();

/// How the cpu device is called.
struct Manner {
  /// Gives the call an output with this layout, whose gaps and surroundings must stay as they are.
  std::optional<Layout> output;
  /// Writes the result over the first tensor of its dtype and shape, if there is one.
  bool in_place = false;
  /// Runs a plan twice, in which the first tensor is the input and the others are constants.
  bool planned = false;
};

/// Also checks that a kernel ran if the manifest has one, and that the inputs kept their bytes.
void check_agreement(const std::string& op, const std::vector<Argument>& args, Manner manner = {});

/// A plan's inputs are dense, so a channels-last tensor enters in the order of its memory, and is
/// permuted within the plan.
struct PlanInput {
  PlanInput(Recorder& recorder, const Tensor& tensor);

  Tensor given;
  Tensor recorded;
};

/// A given output of some layout, or a free one.
Manner random_manner();

/// One of those that the fused operators take.
Value random_activation();

}  // namespace opdock::test
