// The `sum` or `mean` that may end a chain, whose terms then never reach memory.
#pragma once

#include <opdock/sdk/subgraph.hpp>

#include "simd/folds.hpp"

namespace opdock::cpu {

/// Whether a call of `sum` or `mean` on f32 gains by joining the chain that makes its terms.
bool is_worth_chaining(const sdk::Invocation& sum);

/// Each thread keeps a total in f64 for every output, where no partial sum of f32 can overflow.
class ChainSum {
 public:
  ChainSum(const sdk::Invocation& sum, bool is_mean);

  int64_t output_count() const { return output_count_; }
  /// So that their totals take less memory than the terms would.
  int most_threads() const;

  /// Adds a dense tile. `strides` are those of its totals, in elements.
  void add(double* totals, TileStrides strides, const float* terms, TileShape shape) const;
  /// The totals of the threads lie one after the other.
  void finish(float* out, const double* totals, int threads) const;

 private:
  int64_t output_count_;
  int64_t terms_per_output_;
  bool is_mean_;
  FoldLoop sum_each_row_ = find_vector_folds(Fold::sum, DType::f32).each_row;
};

}  // namespace opdock::cpu
