// What CUDA has in <cooperative_groups/reduce.h>.
#pragma once

#include <hip/hip_cooperative_groups.h>

#ifdef __HIP__

#include "lanes.hpp"

namespace cooperative_groups {

#define OPDOCK_COMBINER(name, result)                          \
  template <class T>                                           \
  struct name {                                                \
    __device__ T operator()(T a, T b) const { return result; } \
  };

OPDOCK_COMBINER(plus, a + b)
// Unlike their namesakes in std, these two give the smaller and the larger value.
OPDOCK_COMBINER(less, b < a ? b : a)
OPDOCK_COMBINER(greater, a < b ? b : a)
OPDOCK_COMBINER(bit_and, (a & b))
OPDOCK_COMBINER(bit_or, a | b)
OPDOCK_COMBINER(bit_xor, a ^ b)

#undef OPDOCK_COMBINER

/// Gives every member the combination of all their values.
template <class Group, class T, class Combine>
__device__ auto reduce(const Group& group, T value, Combine&& combine) ->
    typename std::decay<decltype(combine(value, value))>::type {
  using Result = typename std::decay<decltype(combine(value, value))>::type;
#if HIP_VERSION < 70000000
  const opdock_hip_compat::Lanes lanes = group.lanes();
#else
  // HIP's own groups do not show their lanes, but the members agree on which is the first.
  const opdock_hip_compat::Lanes lanes =
      opdock_hip_compat::matching_lanes(__ballot(1), group.shfl(__lane_id(), 0));
#endif
  return opdock_hip_compat::reduce_lanes<Result>(lanes, value, combine);
}

}  // namespace cooperative_groups

#endif
