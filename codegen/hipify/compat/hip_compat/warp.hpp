// The warp functions that take a lane mask. The lanes of an AMD warp run in step, so a mask has
// nobody to wait for: it only says whose votes count.
#pragma once

#include <hip/hip_runtime.h>

#include "lanes.hpp"

#if HIP_VERSION < 60200000

__device__ inline unsigned long long __activemask() { return __ballot(1); }

__device__ inline unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}

__device__ inline int __any_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}

__device__ inline int __all_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

// CUDA takes the lane modulo the width, and HIP 5.2 does not.
template <class T>
__device__ opdock_hip_compat::Value<T> __shfl_sync(unsigned long long, T value, int lane,
                                                   int width = warpSize) {
  return opdock_hip_compat::move_words(
      value, [=](int word) { return __shfl(word, lane & (width - 1), width); });
}

template <class T>
__device__ opdock_hip_compat::Value<T> __shfl_up_sync(unsigned long long, T value, unsigned delta,
                                                      int width = warpSize) {
  return opdock_hip_compat::move_words(value,
                                       [=](int word) { return __shfl_up(word, delta, width); });
}

template <class T>
__device__ opdock_hip_compat::Value<T> __shfl_down_sync(unsigned long long, T value, unsigned delta,
                                                        int width = warpSize) {
  return opdock_hip_compat::move_words(value,
                                       [=](int word) { return __shfl_down(word, delta, width); });
}

template <class T>
__device__ opdock_hip_compat::Value<T> __shfl_xor_sync(unsigned long long, T value, int bits,
                                                       int width = warpSize) {
  return opdock_hip_compat::move_words(value,
                                       [=](int word) { return __shfl_xor(word, bits, width); });
}

template <class T>
__device__ unsigned long long __match_any_sync(unsigned long long mask, T value) {
  return opdock_hip_compat::matching_lanes(mask & __activemask(), value);
}

template <class T>
__device__ unsigned long long __match_all_sync(unsigned long long mask, T value, int* are_equal) {
  const unsigned long long lanes = mask & __activemask();
  *are_equal = opdock_hip_compat::matching_lanes(lanes, value) == lanes;
  return *are_equal ? mask : 0;
}

#endif

#if HIP_VERSION < 70000000

__device__ inline void __syncwarp(unsigned long long = ~0ULL) { opdock_hip_compat::sync_lanes(); }

// A mask may name lanes that have exited or that the warp does not have, and those do not count.
#define OPDOCK_WARP_REDUCTION(Type, name, result)                                  \
  template <class = void>                                                          \
  __device__ Type name(unsigned long long mask, Type value) {                      \
    const auto combine = [](Type a, Type b) { return static_cast<Type>(result); }; \
    return opdock_hip_compat::reduce_lanes(mask & __activemask(), value, combine); \
  }

OPDOCK_WARP_REDUCTION(int, __reduce_add_sync, static_cast<unsigned>(a) + static_cast<unsigned>(b))
OPDOCK_WARP_REDUCTION(int, __reduce_min_sync, b < a ? b : a)
OPDOCK_WARP_REDUCTION(int, __reduce_max_sync, a < b ? b : a)
OPDOCK_WARP_REDUCTION(unsigned, __reduce_add_sync, a + b)
OPDOCK_WARP_REDUCTION(unsigned, __reduce_min_sync, b < a ? b : a)
OPDOCK_WARP_REDUCTION(unsigned, __reduce_max_sync, a < b ? b : a)
OPDOCK_WARP_REDUCTION(unsigned, __reduce_and_sync, (a & b))
OPDOCK_WARP_REDUCTION(unsigned, __reduce_or_sync, a | b)
OPDOCK_WARP_REDUCTION(unsigned, __reduce_xor_sync, a ^ b)

#undef OPDOCK_WARP_REDUCTION

#endif
