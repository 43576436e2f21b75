// Functions of half precision that hip_fp16.h lacks.
#pragma once

#include <hip/hip_fp16.h>

#include "atomics.hpp"

OPDOCK_ATOMIC_ADD(__half, __hadd)
OPDOCK_ATOMIC_ADD(__half2, __hadd2)

#if HIP_VERSION < 50600000

// These are templates so that HIP's own function wins wherever there is one.

template <class = void>
__device__ __half __hmax(__half a, __half b) {
  return __float2half(fmaxf(__half2float(a), __half2float(b)));
}

template <class = void>
__device__ __half __hmin(__half a, __half b) {
  return __float2half(fminf(__half2float(a), __half2float(b)));
}

template <class = void>
__device__ __half __hmax_nan(__half a, __half b) {
  return __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b);
}

template <class = void>
__device__ __half __hmin_nan(__half a, __half b) {
  return __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b);
}

#endif
