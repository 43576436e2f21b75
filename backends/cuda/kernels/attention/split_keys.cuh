// Attention for a few queries, as in decoding, where reading the KV cache is all the cost. The keys
// in use are split over the grid's y axis. The block that finishes last merges the splits, in their
// order, so one launch does it all.
//
// A Scan goes through a block's share of the keys. It has its element type T, and:
//   Shared                                       the block's memory, which holds the unit's `rows`
//   scan(plan, unit, start, stop, shared)        leaves parts of the result there, and counts them
//   part(plan, shared, which, row, column, sum)  gives one part's softmax, and sets its `sum`
#pragma once

#include "kernels/attention/scores.cuh"

namespace opdock::gpu::split_keys {

inline constexpr int threads = AttentionPlan::split_threads;

/// Calls `use(place, out, softmax, sum)` for this thread's share of the unit's outputs, with the
/// merger of `count` parts. `part(i, place, row, column, sum)` gives one's softmax, and sets `sum`.
template <class Part, class Use>
__device__ __forceinline__ void merge_parts(const AttentionPlan& plan, const QueryRow* rows,
                                            int count, Part part, Use use) {
#pragma unroll 1
  for (int place = static_cast<int>(threadIdx.x); place < plan.split_rows * plan.value_size;
       place += threads) {
    const int row = place / plan.value_size;
    const int column = place % plan.value_size;
    if (rows[row].out == nullptr) break;
    OnlineSoftmax softmax = OnlineSoftmax::empty();
    float sum[1] = {};
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      float other_sum = 0;
      const OnlineSoftmax other = part(i, place, row, column, other_sum);
      softmax.merge(sum, other, &other_sum);
    }
    use(place, rows[row].out + column * plan.out.element, softmax, sum[0]);
  }
}

/// `workspace` and `arrivals` are the unit's own.
template <class Scan>
__device__ __forceinline__ void attend(const AttentionPlan& plan, const AttentionUnit& unit,
                                       volatile float* workspace, unsigned* arrivals,
                                       typename Scan::Shared& shared) {
  // The grid is made for a full cache. The keys in use are shared out among as many of its blocks
  // as they keep busy.
  constexpr int least = AttentionPlan::least_split_keys;
  const int end = unit.end(plan.split_rows);
  const int pieces = end == 0 ? 1 : (end + least - 1) / least;
  const int pieces_each = (pieces - 1) / static_cast<int>(gridDim.y) + 1;
  const int splits = (pieces - 1) / pieces_each + 1;
  const auto split = static_cast<int>(blockIdx.y);
  if (split >= splits) return;

  if (threadIdx.x < sizeof(shared.rows) / sizeof(QueryRow))
    shared.rows[threadIdx.x] = unit.row(static_cast<int>(threadIdx.x));
  __syncthreads();
  const int start = split * pieces_each * least;
  const int stop = split + 1 == splits ? end : start + pieces_each * least;
  const int parts = Scan::scan(plan, unit, start, stop, shared);
  __syncthreads();

  const int outputs = plan.split_rows * plan.value_size;
  const auto left_by = [&](int which, int field, int place) -> volatile float& {
    return workspace[(which * AttentionPlan::partial_floats + field) * outputs + place];
  };
  const auto store = [&](int /*place*/, std::byte* out, OnlineSoftmax softmax, float sum) {
    write<typename Scan::T>(out, sum * softmax.normalizer(plan));
  };
  merge_parts(
      plan, shared.rows, parts,
      [&](int which, int /*place*/, int row, int column, float& sum) {
        return Scan::part(plan, shared, which, row, column, sum);
      },
      [&](int place, std::byte* out, OnlineSoftmax softmax, float sum) {
        if (splits == 1) return store(place, out, softmax, sum);
        left_by(split, 0, place) = softmax.largest;
        left_by(split, 1, place) = softmax.total;
        left_by(split, 2, place) = sum;
      });
  if (splits == 1 || !is_last_to_arrive(arrivals, splits)) return;
  merge_parts(
      plan, shared.rows, splits,
      [&](int which, int place, int /*row*/, int /*column*/, float& sum) {
        sum = left_by(which, 2, place);
        return OnlineSoftmax{left_by(which, 0, place), left_by(which, 1, place)};
      },
      store);
}

template <class Scan>
__global__ void __launch_bounds__(threads, AttentionPlan::split_blocks)
    attend_to_split_keys(const AttentionPlan plan, const Walk<4, 4> units,
                         const AttentionOperands operands, float* workspace, unsigned* counters) {
  using Shared = typename Scan::Shared;
  __shared__ Shared shared;
  for_each_unit(plan, units, operands, [&](const AttentionUnit& unit, int64_t number) {
    // With several splits, each unit has blocks of its own.
    const int64_t slot = gridDim.y > 1 ? number : 0;
    const int64_t floats =
        int64_t{plan.split_rows} * plan.value_size * AttentionPlan::partial_floats;
    attend<Scan>(plan, unit, workspace + slot * gridDim.y * floats, counters + slot, shared);
    __syncthreads();
  });
}

}  // namespace opdock::gpu::split_keys
