// Products of many rows with a weight in blocks, on tensor cores, with the weight exact. A number
// of the weight less its zero point is a small integer, which either kind of half holds exactly.
// The tensor cores add the products of a slab of 32 terms, and the scales are applied to that sum.
//
// Each of a block's four warps takes 32 columns of all the tile's rows. The weight is the first
// factor of `mma`, so a lane gets the sums of the columns that it expands; see Note [Fragments].
// The order of the terms is free if both factors agree, so a lane takes eight neighbours of each.
#pragma once

#ifndef __HIP_PLATFORM_AMD__

#include "kernels/device/tensor_cores.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/product/split_sums.cuh"
#include "kernels/quantized/block_operands.cuh"

namespace opdock::gpu::block_tensor_tiles {

using Plan = BlockProductPlan;
using Places = tile::Places<Plan::operands>;

inline constexpr int columns = Plan::tensor_columns;
inline constexpr int threads = columns;
inline constexpr int slab_terms = Plan::slab_terms;
inline constexpr int slabs = Plan::stage_terms / slab_terms;

/// How tensor cores get an x of type X. An f32 is the exact sum of three bf16, unless it has
/// bits below 2^-133, which is the smallest bf16.
template <class X>
using Factor = std::conditional_t<std::is_same_v<X, Float16>, Float16, BFloat16>;
template <class X>
inline constexpr int parts = std::is_same_v<X, float> ? 3 : 1;
template <class X>
inline constexpr bool has_scales = std::is_same_v<X, int8_t>;

/// Two numbers that T holds exactly; for bf16, others are truncated.
template <class T>
__device__ __forceinline__ unsigned exact_pair(float first, float second) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return __float_as_uint(first) >> 16 | (__float_as_uint(second) & 0xffff0000U);
  } else {
    return tensor_cores::paired<T>(first, second);
  }
}

inline constexpr unsigned two_nans = 0x7fc07fc0U;

/// What that truncation drops. An infinity leaves 0, not NaN.
__device__ __forceinline__ float rest_of(float number) {
  const float kept = __uint_as_float(__float_as_uint(number) & 0xffff0000U);
  return number == kept ? 0 : number - kept;
}

/// The terms that are multiplied between two barriers. The spare elements start each slab in other
/// banks.
template <class X, int rows>
struct Stage {
  struct alignas(8) Block {
    float scale;
    float zero_point;
  };

  Quad<unsigned> x[parts<X>][slabs][rows + 1][4];
  /// Still packed. A slab is half a chunk with 2 bits, one with 4 and two with 8.
  Quad<unsigned> weight[2][slabs][columns + 4];
  Block blocks[slabs][columns + 8];
  alignas(8) float x_scales[slabs][rows];
};

/// A thread's share of the next stage, which is on its way while this one is multiplied. Past an
/// edge, x repeats something that exists, and that is never used.
template <class X, int rows>
class Loader {
 public:
  __device__ __forceinline__ void load(const Plan& plan, const BlockOperands& operands,
                                       const Places& places, int64_t first_column, int first) {
    const int64_t column = first_column + own_column(0);
    const int in_weight = first + (plan.bits == 2 ? 0 : thread() % slabs * slab_terms);
    weight_[0] = Chunks::load(plan, operands, column, in_weight);
    if (plan.bits == 8) weight_[1] = Chunks::load(plan, operands, column, in_weight + 16);

    int term = first + thread() % (4 * slabs) * 8;
    if (term >= plan.terms) term = first;
    BlockOperands::Place at;
    if constexpr (has_scales<X>) {
      at = BlockTerm(plan, term).in_int8_x(plan);
    } else {
      at.advance(plan.to_next_term, term);
    }
#pragma unroll
    for (int i = 0; i < passes; ++i) {
      const BlockOperands::Place row = places[own_row(i)];
      x_[i] = Pack<X, 8>::load(
          {operands.x + row[Plan::x] + at[Plan::x], plan.to_next_term[Plan::x], 8, {}});
      if constexpr (has_scales<X>)
        x_scales_[i] = fetch<float>(operands.beside_x + row[Plan::beside_x] + at[Plan::beside_x]);
    }
  }

  __device__ __forceinline__ void store(const Plan& plan, Stage<X, rows>& stage) const {
    const int slab = thread() % slabs;
#pragma unroll
    for (int i = 0; i < slabs; ++i) {
      stage.weight[0][slab][own_column(i)] = weight_[0].numbers[i];
      if (plan.bits == 8) stage.weight[1][slab][own_column(i)] = weight_[1].numbers[i];
      stage.blocks[slab][own_column(i)] = {weight_[0].scales[i].value(plan.dtype),
                                           static_cast<float>(weight_[0].zero_points[i])};
    }
#pragma unroll
    for (int i = 0; i < passes; ++i) {
      Quad<unsigned> halves[parts<X>];
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        if constexpr (Half<X>) {
          halves[0].of[pair] = x_[i].word(pair);
        } else {
          float first = x_[i][2 * pair];
          float second = x_[i][2 * pair + 1];
#pragma unroll
          for (Quad<unsigned>& part : halves) {
            part.of[pair] = exact_pair<BFloat16>(first, second);
            first = rest_of(first);
            second = rest_of(second);
          }
          // The NaN sends the row's outputs to `sum_term_by_term`.
          if (parts<X> > 1 && (first != 0 || second != 0)) halves[0].of[pair] = two_nans;
        }
      }
#pragma unroll
      for (int part = 0; part < parts<X>; ++part)
        stage.x[part][x_slab()][own_row(i)][thread() % 4] = halves[part];
      if (has_scales<X> && thread() % 4 == 0) stage.x_scales[x_slab()][own_row(i)] = x_scales_[i];
    }
  }

 private:
  using Chunks = WeightChunks<slabs, threads / slabs>;
  static constexpr int rows_at_once = threads / (4 * slabs);
  static constexpr int passes = rows / rows_at_once;

  static __device__ __forceinline__ unsigned thread() { return threadIdx.x; }
  static __device__ __forceinline__ int x_slab() { return thread() / 4 % slabs; }
  static __device__ __forceinline__ int own_row(int i) {
    return thread() / (4 * slabs) + i * rows_at_once;
  }
  static __device__ __forceinline__ int own_column(int i) {
    return thread() / slabs + i * (threads / slabs);
  }

  Chunks weight_[2];
  Pack<X, 8> x_[passes];
  float x_scales_[passes] = {};
};

/// A lane has four columns that are 8 apart, and two neighbours of every eight rows.
__device__ __forceinline__ unsigned lane_column(int i) {
  return threadIdx.x / tensor_cores::lanes * 32 + threadIdx.x / 4 % 8 + 8 * i;
}
__device__ __forceinline__ unsigned lane_row(int i) {
  return i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2;
}

/// Gives this lane's pieces of a slab of the weight, for each 16 columns and each 16 terms.
template <int bits, class X, int rows>
__device__ __forceinline__ void expand(unsigned (&pieces)[2][2][4], const Stage<X, rows>& stage,
                                       int slab) {
  const unsigned first_bit = ((bits == 2 ? slab * slab_terms : 0) + threadIdx.x % 4 * 8) * bits;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const unsigned* own =
        &stage.weight[first_bit / 128][slab][lane_column(i)].of[first_bit / 32 % 4];
    const unsigned words[2] = {own[0] >> first_bit % 32, bits == 8 ? own[1] : 0};
    const float zero_point = stage.blocks[slab][lane_column(i)].zero_point;
    const auto steps = [&](int term) {
      return steps_at<bits>(words[term * bits / 32], term * bits % 32, zero_point);
    };
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
      pieces[i / 2][pair / 2][pair % 2 * 2 + i % 2] =
          exact_pair<Factor<X>>(steps(2 * pair), steps(2 * pair + 1));
    }
  }
}

/// Adds a slab to a lane's sums, of which number 4 * i + j is that of its row i and its column j.
template <class X, int rows>
__device__ __forceinline__ void add_slab(Sum<float> (&sums)[rows], const Stage<X, rows>& stage,
                                         int slab, int bits) {
  unsigned pieces[2][2][4];
  if (bits == 4) {
    expand<4>(pieces, stage, slab);
  } else if (bits == 8) {
    expand<8>(pieces, stage, slab);
  } else {
    expand<2>(pieces, stage, slab);
  }
  float scales[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) scales[j] = stage.blocks[slab][lane_column(j)].scale;

#pragma unroll
  for (int top = 0; top < rows; top += 8) {
    float dots[4][2] = {};
    // Tensor cores truncate as they add, so the smallest parts come first.
#pragma unroll
    for (int part = parts<X> - 1; part >= 0; --part) {
      const Quad<unsigned> x = stage.x[part][slab][top + threadIdx.x / 4 % 8][threadIdx.x % 4];
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        tensor_cores::multiply_add<Factor<X>>(dots[k % 2 * 2], dots[k % 2 * 2 + 1],
                                              pieces[k % 2][k / 2], &x.of[k / 2 * 2]);
      }
    }
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      float dot = dots[k % 4][k / 4];
      if constexpr (has_scales<X>) dot *= stage.x_scales[slab][top + lane_row(k / 4)];
      sums[top + k].add(dot * scales[k % 4]);
    }
  }
}

/// The slow way to one output, for an x of f32 that is too small or too large for tensor cores.
__device__ __forceinline__ float sum_term_by_term(const Plan& plan, const BlockOperands& operands,
                                                  const BlockOperands::Place& row, int64_t column) {
  Sum<float> sum;
#pragma unroll 1
  for (int term = 0; term < plan.terms; ++term) {
    const std::byte* const x = operands.x + row[Plan::x] + term * plan.to_next_term[Plan::x];
    sum.add(fetch<float>(x) * operands.dequantized(plan, column, {plan, term}));
    sum.settle();
  }
  return sum.value();
}

template <class X, int rows>
__global__ void __launch_bounds__(threads, rows == Plan::short_tile_rows ? 4
                                           : Half<X>                     ? 3
                                                                         : 2)
    multiply_blocks_on_tensor_cores(const Plan plan, const BlockOperands operands,
                                    const SplitSums splits) {
  union Shared {
    Stage<X, rows> stage;
    float sums[rows][columns + 4];
  };
  __shared__ Shared shared;
  __shared__ Places places;
  const int first = static_cast<int>(blockIdx.y) * plan.split_terms;
  const int end = blockIdx.y + 1 == gridDim.y ? plan.terms : first + plan.split_terms;
  for (int64_t unit = blockIdx.x; unit < plan.units.size(); unit += gridDim.x) {
    const Offsets<2> corner = plan.units.at(unit);
    places.find(plan.rows, corner[0]);
    Loader<X, rows> loader;
    Sum<float> sums[rows];
    // Each round loads the stage at `next`, and multiplies the one that the round before loaded.
#pragma unroll 1
    for (int next = first;; next += Plan::stage_terms) {
      if (next < end) loader.load(plan, operands, places, corner[1], next);
      if (next != first) {
        const int left = end - (next - Plan::stage_terms);
#pragma unroll 1
        for (int slab = 0; slab < slabs && slab * slab_terms < left; ++slab)
          add_slab(sums, shared.stage, slab, plan.bits);
        // A result in halves has no need of it, within Plan::most_tensor_terms.
        if (!Half<X> && next % (16 * slab_terms) == 0) {
#pragma unroll
          for (Sum<float>& sum : sums) sum.settle();
        }
        __syncthreads();
      }
      if (next >= end) break;
      loader.store(plan, shared.stage);
      __syncthreads();
    }

    float totals[rows];
#pragma unroll
    for (int k = 0; k < rows; ++k) totals[k] = sums[k].value();
    if constexpr (rows == Plan::short_tile_rows) {
      constexpr int outputs = rows * columns;
      if (!splits.merge<threads>(totals, unit * outputs + threadIdx.x, plan.units.size() * outputs))
        continue;
    }
    // The sums pass through shared memory, so that neighbouring threads write neighbouring columns.
#pragma unroll
    for (int k = 0; k < rows; ++k) shared.sums[lane_row(k / 4)][lane_column(k % 4)] = totals[k];
    __syncthreads();
    const int64_t column = corner[1] + threadIdx.x;
    const int64_t rows_left = column < plan.columns ? plan.rows.size() - corner[0] : 0;
    if constexpr (std::is_same_v<X, float>) {
#pragma unroll 1
      for (int row = 0; row < rows && row < rows_left; ++row) {
        float& sum = shared.sums[row][threadIdx.x];
        if (!std::isfinite(sum)) sum = sum_term_by_term(plan, operands, places[row], column);
      }
    }
    constexpr int in_flight = 8;
#pragma unroll 1
    for (int top = 0; top < rows && top < rows_left; top += in_flight) {
      BlockOperands::Output outputs[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i)
        outputs[i] = operands.output(plan, places[top + i], column);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (top + i < rows_left) outputs[i].finish(plan, shared.sums[top + i][threadIdx.x]);
      }
    }
  }
}

}  // namespace opdock::gpu::block_tensor_tiles

#endif
