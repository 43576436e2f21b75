// softmax, log_softmax, layer_norm, rms_norm and group_norm. A team normalises each lane; see
// Note [Teams].
#pragma once

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct NormalizationPlan {
  enum { out, x, weight, bias, operands };

  Walk<operands> lanes;
  PackWalk<operands> packs;  ///< Of one lane.
  Teams teams;
  double length = 0;  ///< Of a lane.
  double epsilon = 0;
  /// False makes layer_norm's kernels compute rms_norm: the center is 0, and there is no bias.
  bool is_centered = true;
  /// The weight's place among the arguments. The bias, if there can be one, follows it.
  uint32_t weight_argument = 1;
  /// True makes softmax's kernels compute log_softmax.
  bool is_logarithmic = false;
};

/// The compiled kernels of one operator and dtype.
struct Normalizer {
  /// For a lane that is one row, and that a team's registers hold.
  Launcher<NormalizationPlan> resident = nullptr;
  /// For any lane, which it reads three times, or twice if it is not centered.
  Launcher<NormalizationPlan> streaming = nullptr;
  int width = 1;
  size_t partial_bytes = 0;  ///< For each split of each lane.
};

Normalizer softmax_normalizer(DType dtype);
Normalizer layer_norm_normalizer(DType dtype);

}  // namespace opdock::gpu
