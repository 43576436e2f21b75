// Stands in for HIP's header of this name, which came with 5.7 and has CUDA's constructors and
// conversions from 6.2 on.
#pragma once

#include <hip/hip_version.h>

#if HIP_VERSION >= 60200000
#pragma GCC system_header
#include_next <hip/hip_bf16.h>
#else
#include "../hip_compat/bfloat16.hpp"
#endif

#ifdef __HIP__
#include "../hip_compat/atomics.hpp"

OPDOCK_ATOMIC_ADD(__hip_bfloat16, __hadd)
OPDOCK_ATOMIC_ADD(__hip_bfloat162, __hadd2)
#endif
