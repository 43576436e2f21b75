// A block's share of the keys for a few queries, in f32 arithmetic. A team of threads takes a key.
#pragma once

#include "kernels/attention/scores.cuh"
#include "kernels/device/pack.cuh"

namespace opdock::gpu::plain_split {

inline constexpr int unit_rows = AttentionPlan::plain_split_rows;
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
__device__ __forceinline__ void scan_keys(const AttentionPlan& plan, const AttentionUnit& unit,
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

/// For split_keys.cuh. Each team that had a key leaves a part.
template <class Element>
struct SplitScan {
  using T = Element;
  using Shared = plain_split::Shared;

  static __device__ __forceinline__ int scan(const AttentionPlan& plan, const AttentionUnit& unit,
                                             int start, int stop, Shared& shared) {
    scan_keys<T>(plan, unit, start, stop, shared);
    const int busy_teams = (stop - start + keys_in_flight<T> - 1) / keys_in_flight<T>;
    const int teams = threads >> plan.team_bits;
    return busy_teams < teams ? busy_teams : teams;
  }

  static __device__ __forceinline__ OnlineSoftmax part(const AttentionPlan& plan,
                                                       const Shared& shared, int team, int row,
                                                       int column, float& sum) {
    const Partial& partial = shared.partials[row][(team << plan.team_bits) + column / pack];
    sum = partial.sums[column % pack];
    return partial.softmax;
  }
};

}  // namespace opdock::gpu::plain_split
