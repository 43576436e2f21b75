// CUDA's minimum and maximum. On the host hipcc has them for int alone, and would cut a float or a
// size_t down to that. They are templates so that a function of the same name, HIP's or the user's,
// wins.
#pragma once

#include <hip/hip_runtime.h>

#define OPDOCK_MIN_MAX(Result, A, B, least, greatest)                                  \
  template <class = void>                                                              \
  __host__ __device__ Result least(A a, B b) {                                         \
    return opdock_hip_compat::smaller(static_cast<Result>(a), static_cast<Result>(b)); \
  }                                                                                    \
  template <class = void>                                                              \
  __host__ __device__ Result greatest(A a, B b) {                                      \
    return opdock_hip_compat::larger(static_cast<Result>(a), static_cast<Result>(b));  \
  }

// Where the types differ, the wider or the unsigned one decides.
#define OPDOCK_MIXED_MIN_MAX(Wide, Other)     \
  OPDOCK_MIN_MAX(Wide, Wide, Wide, min, max)  \
  OPDOCK_MIN_MAX(Wide, Wide, Other, min, max) \
  OPDOCK_MIN_MAX(Wide, Other, Wide, min, max)

namespace opdock_hip_compat {

// As with fmin and fmax, a NaN loses to a number.
template <class T>
__host__ __device__ T smaller(T a, T b) {
  return b < a || a != a ? b : a;
}

template <class T>
__host__ __device__ T larger(T a, T b) {
  return a < b || a != a ? b : a;
}

}  // namespace opdock_hip_compat

OPDOCK_MIN_MAX(unsigned, unsigned, unsigned, umin, umax)
OPDOCK_MIN_MAX(long long, long long, long long, llmin, llmax)
OPDOCK_MIN_MAX(unsigned long long, unsigned long long, unsigned long long, ullmin, ullmax)
OPDOCK_MIN_MAX(long, long, long, min, max)
OPDOCK_MIN_MAX(long long, long long, long long, min, max)
OPDOCK_MIN_MAX(float, float, float, min, max)
OPDOCK_MIXED_MIN_MAX(unsigned, int)
OPDOCK_MIXED_MIN_MAX(unsigned long, long)
OPDOCK_MIXED_MIN_MAX(unsigned long long, long long)
OPDOCK_MIXED_MIN_MAX(double, float)

#undef OPDOCK_MIXED_MIN_MAX
#undef OPDOCK_MIN_MAX
