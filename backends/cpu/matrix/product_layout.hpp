// A sum of products, out = a * b + addend, described by its loops alone. A matrix product is one,
// and so is a convolution of a padded input.
#pragma once

#include "layout/loop_nest.hpp"

namespace opdock::cpu {

struct ProductLayout {
  /// The operands' places in an Axis.
  enum : size_t { out, a, addend, b };

  Axes batches;  ///< b moves along these.
  Axes rows;     ///< b stays put along these.
  Axes depth;    ///< The terms of each sum.
  Axis columns;  ///< a stays put along this.

  int64_t row_count() const { return LoopNest(rows).size(); }
  int64_t term_count() const { return LoopNest(depth).size(); }
  /// The multiplications for one b; saturated, since it is only compared with thresholds.
  int64_t work_per_batch() const;
  int threads(int budget) const;
};

/// Batch axes along which b is broadcast become rows. `addend` may be absent.
ProductLayout matmul_layout(sdk::Operand out, sdk::Operand a, sdk::Operand b, sdk::Operand addend);

}  // namespace opdock::cpu
