// Attention for prompts, in f32 arithmetic and for heads of any size. A block takes 64 rows through
// the keys, 64 at a time. Their weights pass through shared memory to meet the values.
#pragma once

#include "kernels/attention/scores.cuh"
#include "kernels/device/tile.cuh"

namespace opdock::gpu::plain_tiles {

static_assert(AttentionPlan::tile_rows == tile::edge);

inline constexpr int slab_quads = 8;
inline constexpr int slab_terms = 4 * slab_quads;
/// The values come in squares, so a unit's columns take several.
inline constexpr int squares = AttentionPlan::tile_columns / tile::edge;

using Square = tile::Slab<float, tile::edge / 4>;

struct Shared {
  QueryRow rows[tile::edge];
  Square values;
  union {
    tile::Slab<float, slab_quads> factors[2];
    Square weights;
  };
};

/// Adds the dot products of this thread's rows and keys.
__device__ __forceinline__ void multiply_keys(float (&dots)[4][4], const AttentionPlan& plan,
                                              const AttentionUnit& unit, int first_key, int end,
                                              Shared& shared) {
#pragma unroll 1
  for (int first = 0; first < plan.size; first += slab_terms) {
    tile::fill(shared.factors[0], [&](int line, int quad) {
      const QueryRow& row = shared.rows[line];
      return load_floats(row.query, plan.query.element, plan.dtype, first + 4 * quad,
                         row.out != nullptr ? plan.size : 0);
    });
    tile::fill(shared.factors[1], [&](int line, int quad) {
      if (first_key + line >= end) return Quad<float>{};
      return load_floats(unit.key(first_key + line), plan.key.element, plan.dtype, first + 4 * quad,
                         plan.size);
    });
    __syncthreads();
    tile::accumulate(dots, shared.factors[0], shared.factors[1], plan.size - first);
    __syncthreads();
  }
}

/// Here a thread has four neighbouring columns, which one access reads. The keys of a tile are
/// summed apart from the earlier ones, so that long rows keep their precision.
__device__ __forceinline__ void add_values(float (&sums)[4][4], const float (&factors)[4], int keys,
                                           const Shared& shared) {
  float own[4][4] = {};
#pragma unroll 2
  for (int quad = 0; quad < tile::edge / 4 && 4 * quad < keys; ++quad) {
    Quad<float> values[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) values[k] = shared.values.lines[4 * quad + k][tile::own_column(0)];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Quad<float> weights = shared.weights.lines[tile::own_row(i)][quad];
#pragma unroll
      for (int k = 0; k < 16; ++k) own[i][k % 4] += weights.of[k / 4] * values[k / 4].of[k % 4];
    }
  }
#pragma unroll
  for (int k = 0; k < 16; ++k) {
    sums[k / 4][k % 4] = sums[k / 4][k % 4] * factors[k / 4] + own[k / 4][k % 4];
  }
}

__device__ __forceinline__ void attend(const AttentionPlan& plan, const AttentionUnit& unit,
                                       Shared& shared) {
  OnlineSoftmax softmaxes[4];
#pragma unroll
  for (OnlineSoftmax& softmax : softmaxes) softmax = OnlineSoftmax::empty();
  float sums[squares][4][4] = {};

  const int end = unit.end(tile::edge);
#pragma unroll 1
  for (int first_key = 0; first_key < end; first_key += tile::edge) {
    float scores[4][4] = {};
    multiply_keys(scores, plan, unit, first_key, end, shared);
    float factors[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float peak =
          make_scores<Any<float>>(scores[i], plan, shared.rows[tile::own_row(i)],
                                  [&](int j) { return first_key + tile::own_column(j); });
      factors[i] = softmaxes[i].raise(max_of_neighbours(peak, tile::row_threads));
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int key = tile::own_column(j);
        shared.weights.lines[tile::own_row(i)][key / 4].of[key % 4] =
            softmaxes[i].weigh_guarded(scores[i][j], plan);
      }
    }
#pragma unroll
    for (int square = 0; square < squares; ++square) {
      const int first = unit.first_column() + square * tile::edge;
      if (first >= plan.value_size) break;
      tile::fill(shared.values, [&](int line, int quad) {
        if (first_key + line >= end) return Quad<float>{};
        return load_floats(unit.value(first_key + line), plan.value.element, plan.dtype,
                           first + 4 * quad, plan.value_size);
      });
      __syncthreads();
      add_values(sums[square], factors, end - first_key, shared);
      __syncthreads();
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    softmaxes[i].total = sum_of_neighbours(softmaxes[i].total, tile::row_threads);
    const float normalizer = softmaxes[i].normalizer(plan);
    std::byte* const out = shared.rows[tile::own_row(i)].out;
#pragma unroll
    for (int square = 0; square < squares; ++square) {
      Quad<float> results;
#pragma unroll
      for (int j = 0; j < 4; ++j) results.of[j] = sums[square][i][j] * normalizer;
      store_floats(results, out, plan.out.element, plan.dtype,
                   unit.first_column() + square * tile::edge + 4 * tile::own_column(0),
                   out != nullptr ? plan.value_size : 0);
    }
  }
}

static __global__ void __launch_bounds__(block_threads, 2)
    attend_in_tiles(const AttentionPlan plan, const Walk<4, 4> units,
                    const AttentionOperands operands) {
  __shared__ Shared shared;
  for_each_unit(plan, units, operands, [&](const AttentionUnit& unit, int64_t /*number*/) {
    if (threadIdx.x < tile::edge)
      shared.rows[threadIdx.x] = unit.row(static_cast<int>(threadIdx.x));
    __syncthreads();
    attend(plan, unit, shared);
    __syncthreads();
  });
}

}  // namespace opdock::gpu::plain_tiles
