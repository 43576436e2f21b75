// The passes around a library's product of signed bytes. See library_product.hpp.
#pragma once

#include "kernels/quantized/integer_product.cuh"
#include "kernels/quantized/library_product.hpp"

namespace opdock::gpu::integer_product {

/// A team for each line. See Note [Teams].
static __global__ void __launch_bounds__(block_threads)
    copy_dense_factor(const DenseFactorPlan plan, std::byte* factor, Quad<unsigned>* copy,
                      unsigned* sums) {
  const Team<block_threads> team(plan.teams);
  const int64_t steps = plan.padded_terms / 16;
  team.for_each_unit([&](int64_t line, bool is_idle) {
    const Offsets<2> at = plan.lines.at(line);
    const int64_t terms = at[1] < plan.columns ? plan.terms : 0;
    unsigned sum = 0;
    for (int64_t step = team.member(); step < steps && !is_idle; step += team.size()) {
      const Quad<unsigned> bytes =
          load_signed(factor + at[0], plan.to_next_term, 16 * step, terms, plan.is_unsigned);
      copy[line * steps + step] = bytes;
      sum = plus_bytes(sum, bytes);
    }
    sum = team.combine(sum, [](unsigned x, unsigned y) { return x + y; });
    if (!is_idle && team.member() == 0) sums[line] = sum;
  });
}

static __global__ void __launch_bounds__(block_threads)
    restore_factor(const DenseFactorPlan plan, std::byte* factor, const std::byte* copy) {
  for_each_item(plan.lines.size() * plan.padded_terms, [&](int64_t item) {
    const Offsets<2> at = plan.lines.at(item / plan.padded_terms);
    const int64_t term = item % plan.padded_terms;
    if (at[1] >= plan.columns || term >= plan.terms) return;
    const auto bits =
        static_cast<uint8_t>(fetch<uint8_t>(copy + item) ^ (plan.is_unsigned ? 128 : 0));
    write<uint8_t>(factor + at[0] + term * plan.to_next_term, bits);
  });
}

static __global__ void __launch_bounds__(block_threads)
    finish_library_sums(const Plan plan, const LibrarySums sums, const Operands operands) {
  for_each_item(sums.quads.size(), [&](int64_t item) {
    const Offsets<3> first = sums.quads.at(item);
    const Quad<unsigned> products = reinterpret_cast<const Quad<unsigned>*>(sums.products)[item];
    const Quad<unsigned> of_columns = reinterpret_cast<const Quad<unsigned>*>(
        sums.column_sums)[(first[0] * sums.padded_columns + first[2]) / 4];
    const unsigned of_row =
        reinterpret_cast<const unsigned*>(sums.row_sums)[first[0] * plan.rows.size() + first[1]];
    Place at = plan.batches.at(first[0]);
    at.advance(plan.rows.at(first[1]), 1);
    at.advance(plan.to_next_column, first[2]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first[2] + i < plan.columns)
        operands.finish(plan, at, first[2] + i, {products.of[i], of_row, of_columns.of[i]});
      at.advance(plan.to_next_column, 1);
    }
  });
}

}  // namespace opdock::gpu::integer_product
