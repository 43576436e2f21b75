// A block's product of two matrices in shared memory, with plain arithmetic. The block makes 64 by
// 64 outputs, and each of its threads 4 by 4 of those.
#pragma once

#include "kernels/device/floats.cuh"
#include "kernels/planning/grid.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu::tile {

inline constexpr int edge = 64;
/// The threads that share a row of outputs. They are neighbours in a warp.
inline constexpr int row_threads = edge / 4;
static_assert(row_threads * row_threads == block_threads);

/// Some terms of each row of one factor, or of each column of the other. With an odd number of
/// quads in a line, neighbouring lines start in different banks.
template <class Word, int quads>
struct Slab {
  Quad<Word> lines[edge][quads | 1];
};

__device__ __forceinline__ int own_row(int i) {
  return static_cast<int>(threadIdx.x) / row_threads + i * row_threads;
}

__device__ __forceinline__ int own_column(int j) {
  return static_cast<int>(threadIdx.x) % row_threads + j * row_threads;
}

/// Sets each quad to `load(line, quad)`. Neighbouring threads take neighbouring quads.
template <class Word, int quads, class Load>
__device__ __forceinline__ void fill(Slab<Word, quads>& slab, Load load) {
#pragma unroll
  for (int first = 0; first < edge * quads; first += block_threads) {
    const int place = first + static_cast<int>(threadIdx.x);
    slab.lines[place / quads][place % quads] = load(place / quads, place % quads);
  }
}

/// For this thread's outputs, `sum = multiply_add(a, b, sum)` over the terms of two slabs.
/// Only the first `words` of a line count, and the rest of their last quad must be 0.
template <class Word, int quads, class MultiplyAdd>
__device__ __forceinline__ void accumulate(Word (&sums)[4][4], const Slab<Word, quads>& rows,
                                           const Slab<Word, quads>& columns, int words,
                                           MultiplyAdd multiply_add) {
  const int used = words < 4 * quads ? (words + 3) / 4 : quads;
#pragma unroll 2
  for (int quad = 0; quad < used; ++quad) {
    Quad<Word> b[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) b[j] = columns.lines[own_column(j)][quad];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Quad<Word> a = rows.lines[own_row(i)][quad];
#pragma unroll
      for (int k = 0; k < 16; ++k) {
        sums[i][k % 4] = multiply_add(a.of[k / 4], b[k % 4].of[k / 4], sums[i][k % 4]);
      }
    }
  }
}

template <int quads>
__device__ __forceinline__ void accumulate(float (&sums)[4][4], const Slab<float, quads>& rows,
                                           const Slab<float, quads>& columns, int words) {
  accumulate(sums, rows, columns, words, [](float a, float b, float sum) { return sum + a * b; });
}

/// Where a tile's rows lie, for shared memory. A row past the last repeats the first.
template <int operands>
class Places {
 public:
  /// All threads call it together.
  __device__ __forceinline__ void find(const Walk<operands>& rows, int64_t first) {
    __syncthreads();
    if (threadIdx.x < edge) {
      const int64_t row = first + threadIdx.x;
      const Offsets<operands> at = rows.at(row < rows.size() ? row : first);
#pragma unroll
      for (int i = 0; i < operands; ++i) offsets_[threadIdx.x][i] = at[i];
    }
    __syncthreads();
  }

  __device__ __forceinline__ Offsets<operands> operator[](int row) const {
    Offsets<operands> at;
#pragma unroll
    for (int i = 0; i < operands; ++i) at.of[i] = offsets_[row][i];
    return at;
  }

 private:
  int64_t offsets_[edge][operands];
};

/// Calls `finish(row, column, result(i, j))` for those of this thread's outputs that exist. It is a
/// true loop, so that the code of a long epilogue is there only once.
template <class Result, class Finish>
__device__ __forceinline__ void for_each_output(int64_t rows, int64_t columns, Result result,
                                                Finish finish) {
  decltype(result(0, 0)) results[16];
#pragma unroll
  for (int k = 0; k < 16; ++k) results[k] = result(k / 4, k % 4);
#pragma unroll 1
  for (int k = 0; k < 16; ++k) {
    if (own_row(k / 4) < rows && own_column(k % 4) < columns)
      finish(own_row(k / 4), own_column(k % 4), results[0]);
    // Shifting keeps them in registers, which cannot be indexed.
#pragma unroll
    for (int next = 1; next < 16; ++next) results[next - 1] = results[next];
  }
}

}  // namespace opdock::gpu::tile
