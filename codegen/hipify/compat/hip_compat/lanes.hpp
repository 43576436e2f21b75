// Exchanges among any set of a warp's lanes. The warp functions and the cooperative groups are
// built from these.
#pragma once

#include <hip/hip_runtime.h>

#include <type_traits>

namespace opdock_hip_compat {

/// One bit for each lane.
using Lanes = unsigned long long;

/// In early versions `threadIdx.x` and its like are empty objects that convert to a number.
template <class T>
using Value = typename std::conditional<std::is_empty<T>::value, unsigned, T>::type;

/// Moves a value of any type between lanes, 32 bits at a time.
template <class T, class Move>
__device__ Value<T> move_words(T argument, Move move) {
  Value<T> value = argument;
  int words[(sizeof(value) + sizeof(int) - 1) / sizeof(int)] = {};
  __builtin_memcpy(words, &value, sizeof(value));
  for (int& word : words) word = move(word);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(value));
  return value;
}

template <class T>
__device__ Value<T> read_lane(T value, int lane) {
  return move_words(value, [=](int word) { return __shfl(word, lane); });
}

__device__ inline int lowest_lane(Lanes lanes) { return __builtin_ctzll(lanes); }

/// How many of the lanes lie below `lane`.
__device__ inline unsigned count_below(Lanes lanes, unsigned lane) {
  return __builtin_popcountll(lanes & ((1ULL << lane) - 1));
}

/// The block of `width` lanes that holds the caller. The width is a power of two.
__device__ inline Lanes own_block(unsigned width) {
  return ~0ULL >> (64 - width) << (__lane_id() & ~(width - 1));
}

/// The lanes of an AMD warp run in step, so this only keeps loads and stores on their side of it.
__device__ inline void sync_lanes() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/// Those of the lanes whose value has the same bits as the caller's.
template <class T>
__device__ Lanes matching_lanes(Lanes lanes, T value) {
  Lanes matches = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = lowest_lane(lanes);
    bool is_same = true;
    move_words(value, [&](int word) {
      is_same &= __shfl(word, lane) == word;
      return word;
    });
    if (is_same) matches |= 1ULL << lane;
  }
  return matches;
}

/// Gives each of the lanes the same result: their values combined in the order of the lanes.
template <class T, class Combine>
__device__ T reduce_lanes(Lanes lanes, T value, Combine& combine) {
  const unsigned count = __builtin_popcountll(lanes);
  if ((count & (count - 1)) == 0 && lanes == own_block(count)) {
    for (unsigned bit = 1; bit < count; bit *= 2) {
      const T other = read_lane(value, __lane_id() ^ bit);
      const bool is_upper = (__lane_id() & bit) != 0;
      value = combine(is_upper ? other : value, is_upper ? value : other);
    }
    return value;
  }
  T result = read_lane(value, lowest_lane(lanes));
  while ((lanes &= lanes - 1) != 0) result = combine(result, read_lane(value, lowest_lane(lanes)));
  return result;
}

}  // namespace opdock_hip_compat
