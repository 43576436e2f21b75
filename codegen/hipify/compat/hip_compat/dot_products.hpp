// The dot product of four bytes, added to a sum that wraps around. It is one instruction on the
// GPUs that have it. These are templates so that a function of the user's wins.
#pragma once

#include <hip/hip_runtime.h>

template <class = void>
__device__ int __dp4a(char4 a, char4 b, int sum) {
  return amd_mixed_dot(a, b, sum, /*saturate=*/false);
}

template <class = void>
__device__ unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) {
  return amd_mixed_dot(a, b, sum, /*saturate=*/false);
}

template <class = void>
__device__ int __dp4a(int a, int b, int sum) {
  return __dp4a(make_char4(a, a >> 8, a >> 16, a >> 24), make_char4(b, b >> 8, b >> 16, b >> 24),
                sum);
}

template <class = void>
__device__ unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return __dp4a(make_uchar4(a, a >> 8, a >> 16, a >> 24), make_uchar4(b, b >> 8, b >> 16, b >> 24),
                sum);
}
