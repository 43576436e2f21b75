#include "chains/chain_sum.hpp"

#include <algorithm>
#include <cmath>

namespace opdock::cpu {

bool is_worth_chaining(const sdk::Invocation& sum) {
  // Fewer terms stay in the cache anyway.
  constexpr int64_t least_terms = 1 << 16;
  constexpr int64_t least_terms_per_output = 16;
  const int64_t terms = sum.operand(0).element_count();
  return terms >= least_terms && terms / sum.output().element_count() >= least_terms_per_output;
}

ChainSum::ChainSum(const sdk::Invocation& sum, bool is_mean)
    : output_count_(sum.output().element_count()),
      terms_per_output_(sum.operand(0).element_count() / output_count_),
      is_mean_(is_mean) {}

int ChainSum::most_threads() const {
  return static_cast<int>(std::min<int64_t>(terms_per_output_ / 2, INT32_MAX));
}

void ChainSum::add(double* totals, TileStrides strides, const float* terms, TileShape shape) const {
  for (int64_t row = 0; row < shape.rows; ++row) {
    double* const own = totals + row * strides.row;
    const float* const x = terms + row * shape.columns;
    if (strides.column == 1) {
#pragma omp simd
      for (int64_t i = 0; i < shape.columns; ++i) own[i] += x[i];
      continue;
    }
    if (strides.column == 0) {
      float partial = 0;
      sum_each_row_(&partial, x, 0, {1, shape.columns});
      // Else it may only have overflowed.
      if (std::isfinite(partial)) {
        *own += partial;
        continue;
      }
    }
    for (int64_t i = 0; i < shape.columns; ++i) own[i * strides.column] += x[i];
  }
}

void ChainSum::finish(float* out, const double* totals, int threads) const {
  const double divisor = is_mean_ ? static_cast<double>(terms_per_output_) : 1;
  for (int64_t i = 0; i < output_count_; ++i) {
    double total = 0;
    for (int part = 0; part < threads; ++part) total += totals[part * output_count_ + i];
    out[i] = static_cast<float>(total / divisor);
  }
}

}  // namespace opdock::cpu
