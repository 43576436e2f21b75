// Tiled products of halves, on tensor cores. A tile is one square of 64 by 64 outputs, or four.
// Each of a block's four warps has 32 by 32 outputs of each square, and keeps their sums in f32
// registers; see Note [Fragments]. While one stage of slabs is multiplied, two are on their way.
#pragma once

#ifndef __HIP_PLATFORM_AMD__

#include "kernels/product/split_sums.cuh"
#include "kernels/product/tensor_slabs.cuh"

namespace opdock::gpu::tensor_product {

inline constexpr int stage_count = 3;

/// Tensor cores truncate what they add, so each term can cost 2^-24 of the sum, and always in the
/// same direction. A run of this many loses about a quarter of f16's epsilon at worst.
inline constexpr int run_terms = 4096;

/// The sums of a square on their way out. A row runs in the output's dense direction, and its spare
/// floats start the next one in other banks.
struct alignas(16) Square {
  float rows[Plan::edge][Plan::edge + 4];
};

template <int parts>
union Shared {
  Stage<parts> stages[stage_count];
  Square square;
};

/// A thread's sums.
template <class T, int parts>
class Accumulators {
 public:
  static constexpr int count = parts * parts * Plan::edge * Plan::edge / threads;

  template <bool a_along_depth, bool b_along_depth>
  __device__ __forceinline__ void add(const Stage<parts>& stage) {
#pragma unroll
    for (unsigned term = 0; term < slab_terms; term += 16) {
      unsigned a[groups][4];
      unsigned b[groups][4];
#pragma unroll
      for (int i = 0; i < groups; ++i) {
        SlabOrder<a_along_depth>::template read<Layout::a>(a[i], stage.a[i / 2],
                                                           warp_row() + i % 2 * 16, term);
        SlabOrder<b_along_depth>::template read<Layout::b>(b[i], stage.b[i / 2],
                                                           warp_column() + i % 2 * 16, term);
      }
#pragma unroll
      for (int i = 0; i < groups; ++i) {
#pragma unroll
        for (int j = 0; j < 2 * groups; ++j) {
          float* own = &sums[first_of(i, j)];
          tensor_cores::multiply_add<T>(own, own + 2, a[i], &b[j / 2][j % 2 * 2]);
        }
      }
    }
  }

  /// As Sum::settle, at the end of a run. The totals are volatile so that they lie in local memory:
  /// most products never touch them, and they would take as many registers as the sums.
  __device__ __forceinline__ void settle(volatile float (&totals)[count], bool is_first_run) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const float total = is_first_run ? 0 : totals[i];
      const float next = total + sums[i];
      sums[i] = std::isfinite(next) ? (total - next) + sums[i] : 0;
      totals[i] = next;
    }
  }

  /// Puts down the sums of one square. Squares are numbered row by row.
  __device__ __forceinline__ void deposit(Square& square, int number, bool transposes) const {
    const unsigned lane = threadIdx.x % tensor_cores::lanes;
    // Registers cannot be indexed, so each group of sums asks whether it is meant.
#pragma unroll
    for (int i = 0; i < groups; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * groups; ++j) {
        if (i / 2 * parts + j / 4 != number) continue;
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          const unsigned row = warp_row() + i % 2 * 16 + k / 2 * 8 + lane / 4;
          const unsigned column = warp_column() + j % 4 * 8 + lane % 4 * 2 + k % 2;
          if (transposes) {
            square.rows[column][row] = sums[first_of(i, j) + k];
          } else {
            square.rows[row][column] = sums[first_of(i, j) + k];
          }
        }
      }
    }
  }

  /// Where this warp's outputs start in a square.
  static __device__ __forceinline__ unsigned warp_row() { return warp() / 2 * 32; }
  static __device__ __forceinline__ unsigned warp_column() { return warp() % 2 * 32; }

  float sums[count] = {};

 private:
  /// Of 16 rows, or of 16 columns.
  static constexpr int groups = 2 * parts;

  static __device__ __forceinline__ unsigned warp() { return threadIdx.x / tensor_cores::lanes; }

  /// The first of the four sums for the i-th 16 rows and the j-th 8 columns.
  static __device__ __forceinline__ int first_of(int i, int j) { return (i * 2 * groups + j) * 4; }
};

/// Applies the epilogue to a square, and stores it in packs of `width`.
template <class T, int width>
__device__ __forceinline__ void store_square(const Plan& plan, const ProductOperands& operands,
                                             const Corner& corner, const Square& square) {
  constexpr unsigned packs_in_row = Plan::edge / width;
  const unsigned along = threadIdx.x % packs_in_row * width;
#pragma unroll 1
  for (unsigned across = threadIdx.x / packs_in_row; across < Plan::edge;
       across += threads / packs_in_row) {
    const int64_t row = corner.row + (plan.out_along_rows ? along : across);
    const int64_t column = corner.column + (plan.out_along_rows ? across : along);
    if (row >= plan.rows.size() || column >= plan.columns) return;
    Offsets<4> at = plan.rows.at(row);
    at.advance(corner.batch, 1);
    at.advance(plan.column_strides, column);
    float sums[width];
#pragma unroll
    for (int i = 0; i < width; ++i) sums[i] = square.rows[across][along + i];
    operands.finish_pack<T>(sums, at, plan.pack_strides, plan.epilogue);
  }
}

/// Computes one tile, or this block's split of its terms.
template <class T, class Loader>
class Tile {
 public:
  static constexpr int parts = Loader::parts;

  __device__ __forceinline__ Tile(const Plan& plan, const Corner& corner, Shared<parts>& shared)
      : plan_(plan), corner_(corner), shared_(shared) {}

  __device__ __forceinline__ void multiply(const Loader& loader) {
    const TermRange terms(plan_);
    volatile float totals[Sums::count];
#pragma unroll 1
    for (int64_t first = terms.first;; first += run_terms) {
      const int64_t end = first + at_most(run_terms, terms.end - first);
      // Each way in which the factors can lie has a loop of its own, with no branch on that.
      if (plan_.a_along_depth) {
        plan_.b_along_depth ? add_run<true, true>(loader, first, end)
                            : add_run<true, false>(loader, first, end);
      } else {
        plan_.b_along_depth ? add_run<false, true>(loader, first, end)
                            : add_run<false, false>(loader, first, end);
      }
      if (end == terms.end) break;
      own_.settle(totals, first == terms.first);
    }
    if (terms.end - terms.first <= run_terms) return;
#pragma unroll
    for (int i = 0; i < Sums::count; ++i) own_.sums[i] += totals[i];
  }

  /// Whether this block has the whole sums of tile number `tile`.
  __device__ __forceinline__ bool merge(const SplitSums& splits, int64_t tile) {
    return splits.merge<threads>(own_.sums, tile * Plan::outputs + threadIdx.x,
                                 plan_.tiles.size() * Plan::outputs);
  }

  /// The sums pass through shared memory, since a lane holds only two neighbours of any row.
  __device__ __forceinline__ void store(const ProductOperands& operands) const {
#pragma unroll 1
    for (int number = 0; number < parts * parts; ++number) {
      __syncthreads();
      own_.deposit(shared_.square, number, plan_.out_along_rows);
      __syncthreads();
      const Corner corner{corner_.batch, corner_.row + int64_t{number / parts} * Plan::edge,
                          corner_.column + int64_t{number % parts} * Plan::edge};
      if (plan_.stores_packs) {
        store_square<T, Plan::chunk>(plan_, operands, corner, shared_.square);
      } else {
        store_square<T, 1>(plan_, operands, corner, shared_.square);
      }
    }
  }

 private:
  using Sums = Accumulators<T, parts>;

  template <bool a_along_depth, bool b_along_depth>
  __device__ __forceinline__ void add_run(const Loader& loader, int64_t first, int64_t end) {
    constexpr int lead = (stage_count - 1) * slab_terms;
    const auto terms = static_cast<int>(end - first);
    // A warp whose outputs are all past the edge only helps to load.
    const bool has_outputs = corner_.row + Sums::warp_row() < plan_.rows.size() &&
                             corner_.column + Sums::warp_column() < plan_.columns;
    loader.begin(first, end);
    // Each round requests the terms at `next`, and multiplies those that are `lead` behind. Its
    // barrier says that those have arrived, and that no warp still reads the stage to be filled.
#pragma unroll 1
    for (int next = 0, filled = 0; next < terms + lead; next += slab_terms) {
      __pipeline_wait_prior(stage_count - 2);
      __syncthreads();
      if (next < terms) {
        loader.template request<a_along_depth, b_along_depth>(shared_.stages[filled], first + next,
                                                              end);
      }
      __pipeline_commit();
      filled = filled + 1 == stage_count ? 0 : filled + 1;
      if (next >= lead && has_outputs)
        own_.template add<a_along_depth, b_along_depth>(shared_.stages[filled]);
    }
  }

  const Plan& plan_;
  const Corner& corner_;
  Shared<parts>& shared_;
  Sums own_;
};

template <class T>
__global__ void __launch_bounds__(threads)
    multiply_large_tiles(const Plan plan, const ProductOperands operands) {
  __shared__ Shared<MatrixLoader::parts> shared;
  for (int64_t number = blockIdx.x; number < plan.large_tiles.size(); number += gridDim.x) {
    const Corner corner = Corner::of(plan, plan.large_tiles.at(number));
    Tile<T, MatrixLoader> tile(plan, corner, shared);
    tile.multiply(MatrixLoader(plan, operands, corner));
    tile.store(operands);
  }
}

template <class T>
__global__ void __launch_bounds__(threads, 3)
    multiply_small_tiles(const Plan plan, const ProductOperands operands, const Chunked chunked,
                         const SplitSums splits) {
  __shared__ Shared<TableLoader::parts> shared;
  __shared__ TableLoader::Tables tables;
  for (int64_t number = blockIdx.x; number < plan.tiles.size(); number += gridDim.x) {
    const Corner corner = Corner::of(plan, plan.tiles.at(number));
    Tile<T, TableLoader> tile(plan, corner, shared);
    tile.multiply(TableLoader(plan, operands, corner, chunked, tables));
    if (tile.merge(splits, number)) tile.store(operands);
  }
}

template <class T>
void launch(const Plan& plan, const sdk::Invocation& call) {
  if constexpr (tensor_cores::are_compiled) {
    const ProductOperands operands(call, plan.epilogue);
    // The addresses are known only now.
    const auto is_aligned = [](const std::byte* first) {
      return reinterpret_cast<uintptr_t>(first) % sizeof(Chunk) == 0;
    };
    const Chunked chunked{plan.chunked.a && is_aligned(operands.a),
                          plan.chunked.b && is_aligned(operands.b)};
    if (plan.suits_large_tiles && chunked.a && chunked.b) {
      const unsigned blocks = one_block_each(plan.large_tiles.size()).blocks;
      multiply_large_tiles<T><<<blocks, threads, 0, stream_of(call)>>>(plan, operands);
    } else {
      multiply_small_tiles<T><<<plan.blocks(), threads, 0, stream_of(call)>>>(
          plan, operands, chunked, SplitSums(call, plan.splits));
    }
  }
}

}  // namespace opdock::gpu::tensor_product

#endif
