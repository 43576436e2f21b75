// The terms of a product's sums, cut into the passes that are made over a panel.
#pragma once

#include <vector>

#include "matrix/product_layout.hpp"
#include "simd/product_tile.hpp"

namespace opdock::cpu {

/// The partial sum of a pass is added to the rest once. See Note [Long sums].
struct Passes {
  struct Pass {
    size_t first_run;
    size_t end_run;
    int64_t run_length;
    int64_t first_term;  ///< The row of the panel from which its runs count theirs.

    int64_t terms() const { return static_cast<int64_t>(end_run - first_run) * run_length; }
  };

  /// Along `depth`, and in `first_term`, b counts the rows of a panel. Unless it `takes_runs`,
  /// each run has one term. There is one pass even without terms.
  Passes(const Axes& depth, int64_t first_term, bool takes_runs);

  std::vector<Run> runs;
  std::vector<Pass> passes;
};

}  // namespace opdock::cpu
