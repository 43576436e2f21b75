// The terms of a product's sums, cut into the passes that are made over a panel.
#pragma once

#include <vector>

#include "matrix/product_layout.hpp"
#include "simd/product_tile.hpp"

namespace opdock::cpu {

/// The partial sum of a pass is added to the rest once, which also keeps long sums accurate.
struct Passes {
  struct Pass {
    size_t first_run;
    size_t end_run;
    int64_t run_length;
  };

  /// Along `depth`, and in `first_term`, b counts the rows of a panel. Unless it `takes_runs`,
  /// each run has one term. There is one pass even without terms.
  Passes(const Axes& depth, int64_t first_term, bool takes_runs);

  std::vector<Run> runs;
  std::vector<Pass> passes;
};

}  // namespace opdock::cpu
