// Products of many rows with a weight in blocks, where tensor cores cannot serve. A slab of the
// weight is expanded in shared memory, where 64 rows use it.
#pragma once

#include "kernels/device/sum.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/quantized/block_operands.cuh"

namespace opdock::gpu::block_tiles {

using Plan = BlockProductPlan;

inline constexpr int slab_quads = 8;
inline constexpr int slabs_between_settling = 8;

__device__ __forceinline__ Quad<float> load_x(const Plan& plan, const BlockOperands& operands,
                                              const BlockOperands::Place& row, int first) {
  if (!plan.has_int8_x) {
    return load_floats(operands.x + row[Plan::x], plan.to_next_term[Plan::x], plan.dtype, first,
                       plan.terms);
  }
  float scale = 0;
  const Pack<int8_t, 4> steps = operands.int8_terms(plan, row, first, scale);
  return {steps[0] * scale, steps[1] * scale, steps[2] * scale, steps[3] * scale};
}

__device__ __forceinline__ Quad<float> load_weights(const Plan& plan, const BlockOperands& operands,
                                                    int64_t column, int first) {
  const BlockTerm term(plan, first);
  const unsigned packed =
      Pack<uint8_t, 4>::load(operands.bytes(plan, column, term, plan.bits / 2)).word(0);
  const float scale = load_float(operands.scale_at(plan, column, term.block), plan.dtype);
  const int zero = operands.zero_points != nullptr
                       ? fetch<uint8_t>(operands.zero_point_at(plan, column, term.block))
                       : 1 << (plan.bits - 1);
  Quad<float> weights;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const auto number = static_cast<int>(packed >> i * plan.bits & ((1U << plan.bits) - 1));
    weights.of[i] = static_cast<float>(number - zero) * scale;
  }
  return weights;
}

static __global__ void __launch_bounds__(block_threads, 2)
    multiply_blocks_in_tiles(const Plan plan, const BlockOperands operands) {
  __shared__ tile::Slab<float, slab_quads> slabs[2];
  __shared__ tile::Places<Plan::operands> rows;
  for (int64_t unit = blockIdx.x; unit < plan.units.size(); unit += gridDim.x) {
    const Offsets<2> corner = plan.units.at(unit);
    rows.find(plan.rows, corner[0]);
    Sum<float> sums[4][4];
#pragma unroll 1
    for (int slab = 0; slab * 4 * slab_quads < plan.terms; ++slab) {
      const auto first_of = [&](int quad) { return 4 * (slab * slab_quads + quad); };
      tile::fill(slabs[0], [&](int line, int quad) {
        if (first_of(quad) >= plan.terms) return Quad<float>{};
        return load_x(plan, operands, rows[line], first_of(quad));
      });
      tile::fill(slabs[1], [&](int line, int quad) {
        if (first_of(quad) >= plan.terms || corner[1] + line >= plan.columns) return Quad<float>{};
        return load_weights(plan, operands, corner[1] + line, first_of(quad));
      });
      __syncthreads();
      float own[4][4] = {};
      tile::accumulate(own, slabs[0], slabs[1], plan.terms - first_of(0));
#pragma unroll
      for (int k = 0; k < 16; ++k) {
        sums[k / 4][k % 4].add(own[k / 4][k % 4]);
        if ((slab + 1) % slabs_between_settling == 0) sums[k / 4][k % 4].settle();
      }
      __syncthreads();
    }
    tile::for_each_output(
        plan.rows.size() - corner[0], plan.columns - corner[1],
        [&](int i, int j) { return sums[i][j].value(); },
        [&](int row, int column, float sum) {
          operands.output(plan, rows[row], corner[1] + column).finish(plan, sum);
        });
  }
}

}  // namespace opdock::gpu::block_tiles
