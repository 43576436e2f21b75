// Attention for prompts in halves, on tensor cores, by the method of FlashAttention-2. Each warp
// has 16 rows, and keeps their queries, weights and sums in registers; see Note [Fragments]. The
// values of a tile arrive while its scores are computed, and the next keys while they are summed.
#pragma once

#ifndef __HIP_PLATFORM_AMD__

#include "kernels/attention/scores.cuh"
#include "kernels/device/tensor_cores.cuh"

namespace opdock::gpu::tensor_tiles {

inline constexpr int tile_keys = 64;
inline constexpr int threads = AttentionPlan::tile_rows / 16 * tensor_cores::lanes;

/// Eight halves: a row of a piece, and what one asynchronous copy moves.
struct alignas(16) Chunk {
  unsigned words[4];
};

/// Keys or values, with zeros up to `width`. The spare chunk puts the rows of a piece in different
/// banks.
template <int width>
struct Tile {
  static constexpr int chunks = width / 8;

  /// Starts to copy `count` rows of `size` elements, which are `stride` bytes apart.
  __device__ __forceinline__ void request(const std::byte* first, int64_t stride, int count,
                                          int size) {
    const int chunk = static_cast<int>(threadIdx.x) % chunks;
#pragma unroll
    for (int top = 0; top < tile_keys; top += threads / chunks) {
      const int row = top + static_cast<int>(threadIdx.x) / chunks;
      if (row < count && 8 * chunk < size) {
        __pipeline_memcpy_async(&rows[row][chunk], first + row * stride + chunk * sizeof(Chunk),
                                sizeof(Chunk));
      } else {
        rows[row][chunk] = {};
      }
    }
    __pipeline_commit();
  }

  Chunk rows[tile_keys][chunks + 1];
};

__device__ __forceinline__ int warp() {
  return static_cast<int>(threadIdx.x / tensor_cores::lanes);
}

/// A lane's part of its warp's 16 rows: some columns of a row in the top eight, and of one below.
/// The warp takes `span` keys of each tile, from the tile's row `top` on.
template <class T, int width, int span = tile_keys>
class Rows {
 public:
  __device__ __forceinline__ Rows(const AttentionPlan& plan, const AttentionUnit& unit,
                                  int first_row, int top = 0)
      : plan_(plan), top_(top) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const QueryRow& row = rows_[half] = unit.row(first_row + 8 * half + lane() / 4);
      softmaxes_[half] = OnlineSoftmax::empty();
#pragma unroll
      for (int piece = 0; piece < width / 8; ++piece) {
        const bool exists = row.out != nullptr && 8 * piece < plan.size;
        queries_[piece / 2][piece % 2 * 2 + half] =
            exists ? fetch<unsigned>(row.query + column(2 * piece) * sizeof(T)) : 0;
      }
    }
  }

  __device__ __forceinline__ void multiply(float (&dots)[2][span / 4],
                                           const Tile<width>& keys) const {
#pragma unroll
    for (int step = 0; step < width / 16; ++step) {
#pragma unroll
      for (int key = 0; key < span; key += 16) {
        unsigned pieces[4];
        tensor_cores::load_pieces<false>(
            pieces,
            &keys.rows[top_ + key + lane() / 16 * 8 + lane() % 8][2 * step + lane() / 8 % 2]);
        add_products(dots, key, queries_[step], pieces);
      }
    }
  }

  /// Turns the dot products into weights.
  __device__ __forceinline__ void weigh(float (&dots)[2][span / 4], int first_key) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float peak = make_scores<T>(dots[half], plan_, rows_[half],
                                        [&](int i) { return first_key + top_ + column(i); });
      const float factor = softmaxes_[half].raise(max_of_neighbours(peak, 4));
#pragma unroll
      for (float& sum : sums_[half]) sum *= factor;
#pragma unroll
      for (int i = 0; i < span / 4; ++i)
        dots[half][i] = softmaxes_[half].weigh(dots[half][i], plan_.weight_scale);
    }
  }

  /// The result of one product is laid out as the first factor of the next must be.
  __device__ __forceinline__ void add(const float (&weights)[2][span / 4],
                                      const Tile<width>& values) {
#pragma unroll
    for (int key = 0; key < span; key += 16) {
      unsigned factor[4];
#pragma unroll
      for (int piece = 0; piece < 4; ++piece) {
        const float* pair = &weights[piece % 2][key / 4 + piece / 2 * 2];
        factor[piece] = tensor_cores::paired<T>(pair[0], pair[1]);
      }
#pragma unroll
      for (int first = 0; first < width; first += 16) {
        unsigned pieces[4];
        tensor_cores::load_pieces<true>(
            pieces, &values.rows[top_ + key + lane() % 16][first / 8 + lane() / 16]);
        add_products(sums_, first, factor, pieces);
      }
    }
  }

  /// Gives what the warp's keys have come to, for another to merge.
  __device__ __forceinline__ void leave(OnlineSoftmax* softmaxes, float (*sums)[width]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = 8 * half + lane() / 4;
      softmaxes_[half].total = sum_of_neighbours(softmaxes_[half].total, 4);
      if (rows_[half].out == nullptr) continue;
      if (lane() % 4 == 0) softmaxes[row] = softmaxes_[half];
#pragma unroll
      for (int i = 0; i < width / 4; ++i) sums[row][column(i)] = sums_[half][i];
    }
  }

  __device__ __forceinline__ void store() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      softmaxes_[half].total = sum_of_neighbours(softmaxes_[half].total, 4);
      const float normalizer = softmaxes_[half].normalizer(plan_);
#pragma unroll
      for (int i = 0; i < width / 4; i += 2) {
        if (rows_[half].out == nullptr || column(i) >= plan_.value_size) continue;
        write<unsigned>(
            rows_[half].out + column(i) * sizeof(T),
            tensor_cores::paired<T>(sums_[half][i] * normalizer, sums_[half][i + 1] * normalizer));
      }
    }
  }

 private:
  static __device__ __forceinline__ int lane() {
    return static_cast<int>(threadIdx.x % tensor_cores::lanes);
  }

  /// The column of number i of those that this lane holds of a row.
  static __device__ __forceinline__ int column(int i) { return i / 2 * 8 + lane() % 4 * 2 + i % 2; }

  /// For the 16 columns from `first` on.
  template <int count>
  static __device__ __forceinline__ void add_products(float (&sums)[2][count], int first,
                                                      const unsigned (&a)[4],
                                                      const unsigned (&b)[4]) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      tensor_cores::multiply_add<T>(&sums[0][first / 4 + i], &sums[1][first / 4 + i], a, &b[i]);
    }
  }

  const AttentionPlan& plan_;
  int top_;
  QueryRow rows_[2];
  OnlineSoftmax softmaxes_[2];
  unsigned queries_[width / 16][4];
  float sums_[2][width / 4] = {};
};

template <class T, int width>
__global__ void __launch_bounds__(threads)
    attend_on_tensor_cores(const AttentionPlan plan, const Walk<4, 4> units,
                           const AttentionOperands operands) {
  __shared__ Tile<width> keys;
  __shared__ Tile<width> values;
  for_each_unit(plan, units, operands, [&](const AttentionUnit& unit, int64_t /*number*/) {
    const int end = unit.end(AttentionPlan::tile_rows);
    if (end > 0) keys.request(unit.key(0), plan.key.position, end, plan.size);
    Rows<T, width> rows(plan, unit, 16 * warp());
    // Each barrier says that one tile has arrived, and that no warp still reads the other.
#pragma unroll 1
    for (int first = 0; first < end; first += tile_keys) {
      __pipeline_wait_prior(0);
      __syncthreads();
      values.request(unit.value(first), plan.value.position, end - first, plan.value_size);
      float scores[2][tile_keys / 4] = {};
      rows.multiply(scores, keys);

      __pipeline_wait_prior(0);
      __syncthreads();
      if (const int next = first + tile_keys; next < end)
        keys.request(unit.key(next), plan.key.position, end - next, plan.size);
      rows.weigh(scores, first);
      rows.add(scores, values);
    }
    rows.store();
  });
}

/// For split_keys.cuh: all warps have the same few rows, and share out the keys of each tile.
template <class Element, int width>
struct SplitScan {
  using T = Element;
  static constexpr int warps = threads / tensor_cores::lanes;
  static constexpr int unit_rows = AttentionPlan::tensor_split_rows;
  static constexpr int span = tile_keys / warps;
  static_assert(threads == AttentionPlan::split_threads &&
                AttentionPlan::least_split_keys % tile_keys == 0);

  struct Tiles {
    Tile<width> keys;
    Tile<width> values;
  };

  struct Shared {
    QueryRow rows[unit_rows];
    OnlineSoftmax softmaxes[warps][unit_rows];
    union {
      Tiles tiles;
      float sums[warps][unit_rows][width];
    };
  };

  static __device__ __forceinline__ int scan(const AttentionPlan& plan, const AttentionUnit& unit,
                                             int start, int stop, Shared& shared) {
    Tile<width>& keys = shared.tiles.keys;
    Tile<width>& values = shared.tiles.values;
    // A tile is asked for as soon as the one before has been read, so two are often on their way.
    const auto request = [&](Tile<width>& tile, const std::byte* first_row, int64_t stride,
                             int first, int size) {
      if (first >= stop) return __pipeline_commit();
      tile.request(first_row + first * stride, stride, stop - first, size);
    };
    const auto await_older = [] {
      __pipeline_wait_prior(1);
      __syncthreads();
    };
    request(keys, unit.key(0), plan.key.position, start, plan.size);
    request(values, unit.value(0), plan.value.position, start, plan.value_size);
    Rows<T, width, span> rows(plan, unit, 0, span * warp());
#pragma unroll 1
    for (int first = start; first < stop; first += tile_keys) {
      float scores[2][span / 4] = {};
      await_older();
      rows.multiply(scores, keys);
      __syncthreads();
      request(keys, unit.key(0), plan.key.position, first + tile_keys, plan.size);
      rows.weigh(scores, first);
      await_older();
      rows.add(scores, values);
      __syncthreads();
      request(values, unit.value(0), plan.value.position, first + tile_keys, plan.value_size);
    }
    rows.leave(shared.softmaxes[warp()], shared.sums[warp()]);
    return warps;
  }

  static __device__ __forceinline__ OnlineSoftmax part(const AttentionPlan& /*plan*/,
                                                       const Shared& shared, int which, int row,
                                                       int column, float& sum) {
    sum = shared.sums[which][row][column];
    return shared.softmaxes[which][row];
  }
};

}  // namespace opdock::gpu::tensor_tiles

#endif
