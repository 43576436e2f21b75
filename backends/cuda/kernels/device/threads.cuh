// A thread's part in a launch: its items, or its place in a team. See Note [Teams].
#pragma once

#include <cuda_runtime.h>

#include "kernels/planning/grid.hpp"

namespace opdock::gpu {

/// For a grid from `one_thread_each`.
template <class Body>
__device__ __forceinline__ void for_each_item(int64_t items, Body body) {
  const unsigned threads = gridDim.x * blockDim.x;
#pragma unroll 1
  for (int64_t item = blockIdx.x * blockDim.x + threadIdx.x; item < items; item += threads) {
    body(item);
  }
}

template <class State>
__device__ __forceinline__ State shuffle_xor(State state, int distance) {
  struct Words {
    unsigned at[sizeof(State) / sizeof(unsigned)];
  };
  // The mask is as wide as the platform's widest warp.
  constexpr auto every_lane = ~decltype(__activemask()){};
  auto words = __builtin_bit_cast(Words, state);
#pragma unroll
  for (unsigned& word : words.at) word = __shfl_xor_sync(every_lane, word, distance);
  return __builtin_bit_cast(State, words);
}

/// Merges a value over each `threads` neighbours in a warp, and gives the result to them all.
/// `threads` is a power of two, up to 32.
template <class State, class Merge>
__device__ __forceinline__ State merge_neighbours(State state, int threads, Merge merge) {
  for (int distance = 1; distance < threads; distance *= 2) {
    state = merge(state, shuffle_xor(state, distance));
  }
  return state;
}

template <class Number>
__device__ __forceinline__ Number sum_of_neighbours(Number number, int threads) {
  return merge_neighbours(number, threads, [](Number a, Number b) { return a + b; });
}

/// Passes over NaN.
__device__ __forceinline__ float max_of_neighbours(float number, int threads) {
  return merge_neighbours(number, threads, [](float a, float b) { return fmaxf(a, b); });
}

/// Whether this is the last of `blocks` to get here, which may then read what the others wrote, if
/// it does so through a volatile pointer. The counter is one of Queue::counters, and ends at 0.
__device__ __forceinline__ bool is_last_to_arrive(unsigned* counter, int blocks) {
  __threadfence();
  __syncthreads();
  const auto last = static_cast<unsigned>(blocks - 1);
  const bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(counter, last) == last) != 0;
  __threadfence();
  return is_last;
}

/// The calling thread's team, in blocks of at most `max_threads`.
template <int max_threads>
class Team {
 public:
  __device__ __forceinline__ explicit Team(const Teams& teams)
      : size_bits_(teams.size_bits), spacing_bits_(teams.spacing_bits), units_(teams.units) {}

  __device__ __forceinline__ int size() const { return 1 << size_bits_; }
  __device__ __forceinline__ int member() const {
    return (thread() >> spacing_bits_) & (size() - 1);
  }

  /// Calls `body(unit, is_idle)`. All of a block's threads make the same number of calls, so that
  /// `body` may combine; a team with nothing left to do is idle, and is given unit 0.
  template <class Body>
  __device__ __forceinline__ void for_each_unit(Body body) const {
    const unsigned teams = blockDim.x >> size_bits_;
    const int team = (thread() >> (spacing_bits_ + size_bits_) << spacing_bits_) +
                     (thread() & ((1 << spacing_bits_) - 1));
#pragma unroll 1
    for (int64_t first = blockIdx.x * teams; first < units_; first += gridDim.x * teams) {
      const bool is_idle = first + team >= units_;
      body(is_idle ? 0 : first + team, is_idle);
    }
  }

  /// Calls `use(load(step))` for this thread's share of the steps, in ascending order, and
  /// `pause()` after every `steps_in_flight`: so many loads are issued before the first is used.
  template <int steps_in_flight, class Load, class Use, class Pause>
  __device__ __forceinline__ void for_each_step(int64_t steps, Load load, Use use,
                                                Pause pause) const {
    const unsigned batch = size() * steps_in_flight;
#pragma unroll 1
    for (int64_t first = blockIdx.y * batch + member(); first < steps; first += gridDim.y * batch) {
      decltype(load(first)) loaded[steps_in_flight] = {};
#pragma unroll
      for (int i = 0; i < steps_in_flight; ++i) {
        if (first + i * size() < steps) loaded[i] = load(first + i * size());
      }
#pragma unroll
      for (int i = 0; i < steps_in_flight; ++i) {
        if (first + i * size() < steps) use(loaded[i]);
      }
      pause();
    }
  }

  /// Gives each member the merger of all their states. `merge` must commute.
  template <class State, class Merge>
  __device__ __forceinline__ State combine(State state, Merge merge) const {
    const int span = 1 << (spacing_bits_ + size_bits_);
    int distance = 1 << spacing_bits_;
#pragma unroll 1
    for (; distance < span && distance < warpSize; distance *= 2) {
      state = merge(state, shuffle_xor(state, distance));
    }
    if (distance == span) return state;

    __shared__ State states[max_threads];
    states[thread()] = state;
    __syncthreads();
    const int first = (thread() & ~(span - 1)) + (thread() & (distance - 1));
    state = states[first];
#pragma unroll 1
    for (int other = distance; other < span; other += distance) {
      state = merge(state, states[first + other]);
    }
    __syncthreads();
    return state;
  }

  /// This member's share of the states that the splits of a unit left, merged into `state`.
  template <class State, class Merge>
  __device__ __forceinline__ State collect(State state, const State* partials, int count,
                                           Merge merge) const {
#pragma unroll 1
    for (int i = member(); i < count; i += size()) state = merge(state, partials[i]);
    return state;
  }

 private:
  static __device__ __forceinline__ int thread() { return static_cast<int>(threadIdx.x); }

  int size_bits_;
  int spacing_bits_;
  int64_t units_;
};

}  // namespace opdock::gpu
