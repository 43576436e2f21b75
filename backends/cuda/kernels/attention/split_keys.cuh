// Attention for a few queries, as in decoding, where reading the KV cache is all the cost. The keys
// in use are split over the grid's y axis, and each split over the teams of a block. The block that
// finishes last merges the splits, in their order, so one launch does it all.
#pragma once

#include "kernels/attention/scores.cuh"
#include "kernels/device/pack.cuh"

namespace opdock::gpu::split_keys {

inline constexpr int unit_rows = AttentionPlan::split_rows;
inline constexpr int threads = AttentionPlan::split_threads;
inline constexpr int pack = AttentionPlan::split_pack;

/// With their values, a thread has 128 bytes on their way.
template <class T>
inline constexpr int keys_in_flight = 8 / sizeof(T);

/// What some keys give for a pack of one row's columns.
struct Partial {
  OnlineSoftmax softmax;
  float sums[pack];

  static __device__ __forceinline__ Partial empty() { return {OnlineSoftmax::empty(), {}}; }
};

struct Shared {
  QueryRow rows[unit_rows];
  Partial partials[unit_rows][threads];
};

/// A thread's pack of a row of `length`, or zeros.
template <class T>
__device__ __forceinline__ Pack<T, pack> load_pack(std::byte* row, int64_t stride, int first,
                                                   int length) {
  if (first >= length) return {};
  return Pack<T, pack>::load(
      {row + first * stride, stride, length - first < pack ? length - first : pack, {}});
}

/// Leaves what each thread finds for the keys from `start` to `stop` in shared memory.
template <class T>
__device__ __forceinline__ void scan(const AttentionPlan& plan, const AttentionUnit& unit,
                                     int start, int stop, Shared& shared) {
  constexpr int in_flight = keys_in_flight<T>;
  // Sums restart after so many rounds, so that long rows keep their precision.
  constexpr int stretch = 64;
  const int team_size = 1 << plan.team_bits;
  const int teams = threads >> plan.team_bits;
  const int team = static_cast<int>(threadIdx.x) >> plan.team_bits;
  const int column = (static_cast<int>(threadIdx.x) & (team_size - 1)) * pack;

  Pack<T, pack> queries[unit_rows];
  Partial recent[unit_rows];
#pragma unroll
  for (int r = 0; r < unit_rows; ++r) {
    const QueryRow& row = shared.rows[r];
    queries[r] =
        load_pack<T>(row.query, plan.query.element, column, row.out != nullptr ? plan.size : 0);
    shared.partials[r][threadIdx.x] = recent[r] = Partial::empty();
  }

  // A warp stops as soon as none of its teams has a key.
  const int teams_before_warp = (static_cast<int>(threadIdx.x) & -warpSize) >> plan.team_bits;
  const int warp_stop = stop - teams_before_warp * in_flight;
#pragma unroll 1
  for (int first = start, round = 1; first < warp_stop; first += teams * in_flight, ++round) {
    const auto key_of = [&](int i) { return first + team * in_flight + i; };
    Pack<T, pack> keys[in_flight];
    Pack<T, pack> values[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (key_of(i) >= stop) continue;
      keys[i] = load_pack<T>(unit.key(key_of(i)), plan.key.element, column, plan.size);
      values[i] = load_pack<T>(unit.value(key_of(i)), plan.value.element, column, plan.value_size);
    }
    const bool settles = round % stretch == 0 || first + teams * in_flight >= warp_stop;

#pragma unroll
    for (int r = 0; r < unit_rows; ++r) {
      QueryRow row = shared.rows[r];
      if (row.out == nullptr) break;
      if (row.end > stop) row.end = stop;
      float scores[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
#pragma unroll
        for (int k = 0; k < pack; ++k) scores[i] += queries[r][k] * keys[i][k];
        scores[i] = sum_of_neighbours(scores[i], team_size);
      }
      Partial& own = recent[r];
      const float factor = own.softmax.raise(make_scores<T>(scores, plan, row, key_of));
#pragma unroll
      for (float& sum : own.sums) sum *= factor;
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const float weight = own.softmax.weigh_guarded(scores[i], plan);
#pragma unroll
        for (int k = 0; k < pack; ++k) own.sums[k] += weight * values[i][k];
      }
      if (!settles) continue;
      Partial& settled = shared.partials[r][threadIdx.x];
      settled.softmax.merge(settled.sums, own.softmax, own.sums);
      own = Partial::empty();
    }
  }
}

/// Calls `use(place, out, softmax, sum)` for this thread's share of the unit's outputs, with the
/// merger of `count` parts. `part(i, place, row, column, sum)` gives one's softmax, and sets `sum`.
template <class Part, class Use>
__device__ __forceinline__ void merge_parts(const AttentionPlan& plan, const Shared& shared,
                                            int count, Part part, Use use) {
#pragma unroll 1
  for (int place = static_cast<int>(threadIdx.x); place < unit_rows * plan.value_size;
       place += threads) {
    const int row = place / plan.value_size;
    const int column = place % plan.value_size;
    if (shared.rows[row].out == nullptr) break;
    OnlineSoftmax softmax = OnlineSoftmax::empty();
    float sum[1] = {};
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      float other_sum = 0;
      const OnlineSoftmax other = part(i, place, row, column, other_sum);
      softmax.merge(sum, other, &other_sum);
    }
    use(place, shared.rows[row].out + column * plan.out.element, softmax, sum[0]);
  }
}

/// `workspace` and `arrivals` are the unit's own.
template <class T>
__device__ __forceinline__ void attend(const AttentionPlan& plan, const AttentionUnit& unit,
                                       volatile float* workspace, unsigned* arrivals,
                                       Shared& shared) {
  // The grid is made for a full cache. The keys in use are shared out among as many of its blocks
  // as they keep busy.
  constexpr int least = AttentionPlan::least_split_keys;
  const int end = unit.end(unit_rows);
  const int pieces = end == 0 ? 1 : (end + least - 1) / least;
  const int pieces_each = (pieces - 1) / static_cast<int>(gridDim.y) + 1;
  const int splits = (pieces - 1) / pieces_each + 1;
  const auto split = static_cast<int>(blockIdx.y);
  if (split >= splits) return;

  if (threadIdx.x < unit_rows) shared.rows[threadIdx.x] = unit.row(static_cast<int>(threadIdx.x));
  __syncthreads();
  const int start = split * pieces_each * least;
  const int stop = split + 1 == splits ? end : start + pieces_each * least;
  scan<T>(plan, unit, start, stop, shared);
  __syncthreads();

  const int outputs = unit_rows * plan.value_size;
  const auto left_by = [&](int which, int field, int place) -> volatile float& {
    return workspace[(which * AttentionPlan::partial_floats + field) * outputs + place];
  };
  const auto store = [&](int /*place*/, std::byte* out, OnlineSoftmax softmax, float sum) {
    write<T>(out, sum * softmax.normalizer(plan));
  };
  const int busy_teams = (stop - start + keys_in_flight<T> - 1) / keys_in_flight<T>;
  const int teams = threads >> plan.team_bits;
  merge_parts(
      plan, shared, busy_teams < teams ? busy_teams : teams,
      [&](int team, int /*place*/, int row, int column, float& sum) {
        const Partial& partial = shared.partials[row][(team << plan.team_bits) + column / pack];
        sum = partial.sums[column % pack];
        return partial.softmax;
      },
      [&](int place, std::byte* out, OnlineSoftmax softmax, float sum) {
        if (splits == 1) return store(place, out, softmax, sum);
        left_by(split, 0, place) = softmax.largest;
        left_by(split, 1, place) = softmax.total;
        left_by(split, 2, place) = sum;
      });
  if (splits == 1 || !is_last_to_arrive(arrivals, splits)) return;
  merge_parts(
      plan, shared, splits,
      [&](int which, int place, int /*row*/, int /*column*/, float& sum) {
        sum = left_by(which, 2, place);
        return OnlineSoftmax{left_by(which, 0, place), left_by(which, 1, place)};
      },
      store);
}

template <class T>
__global__ void __launch_bounds__(threads)
    attend_to_split_keys(const AttentionPlan plan, const Walk<4, 4> units,
                         const AttentionOperands operands, float* workspace, unsigned* counters) {
  __shared__ Shared shared;
  for_each_unit(plan, units, operands, [&](const AttentionUnit& unit, int64_t number) {
    // With several splits, each unit has blocks of its own.
    const int64_t slot = gridDim.y > 1 ? number : 0;
    const int64_t floats = int64_t{unit_rows} * plan.value_size * AttentionPlan::partial_floats;
    attend<T>(plan, unit, workspace + slot * gridDim.y * floats, counters + slot, shared);
    __syncthreads();
  });
}

}  // namespace opdock::gpu::split_keys
