#include "simd/long_sums.hpp"

#include <algorithm>
#include <type_traits>

namespace opdock::cpu {

void GroupTotals::take_group(bool is_first, bool gives_total_back) const {
  const int64_t step = out_stride / int64_t{sizeof(float)};
  for (int64_t row = 0; row < row_count; ++row) {
    auto* const sums = reinterpret_cast<float*>(out + rows[row].out);
    double* const total = totals + row * columns;
    const auto take = [&](auto stride) {
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) total[i] += sums[i * stride];
      if (!gives_total_back) return;
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) sums[i * stride] = static_cast<float>(total[i]);
    };
    if (is_first) std::fill_n(total, columns, 0.0);
    if (step == 1) {
      take(std::integral_constant<int64_t, 1>());
    } else {
      take(step);
    }
  }
}

}  // namespace opdock::cpu
