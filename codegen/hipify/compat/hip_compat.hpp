// What translated CUDA needs and an older HIP lacks, down to HIP 5.2. It stands where nvcc includes
// its runtime unasked: compile with `-I THIS_FOLDER -include hip_compat.hpp`.
#pragma once

#include <hip/hip_version.h>

// HIP 6.2 has the warp functions that take a mask, but declares them only on request.
#if HIP_VERSION >= 60200000 && !defined(HIP_ENABLE_WARP_SYNC_BUILTINS)
#define HIP_ENABLE_WARP_SYNC_BUILTINS
#endif

#include <hip/hip_runtime.h>

#include "hip_compat/blas.hpp"
#include "hip_compat/runtime.hpp"

#ifdef __HIP__
#include "hip_compat/atomics.hpp"
#include "hip_compat/cache_hints.hpp"
#include "hip_compat/dot_products.hpp"
#include "hip_compat/half.hpp"
#include "hip_compat/min_max.hpp"
#include "hip_compat/warp.hpp"
#endif

// The translator marks a function with this where HIP has a like one and CUDA has none. To clang
// the marked one is then an overload of its own, and the better of the two.
#ifdef __clang__
#define OPDOCK_PREFERRED __attribute__((enable_if(true, "")))
#else
#define OPDOCK_PREFERRED
#endif

// It only spares a copy of a kernel's constant parameter.
#ifndef __grid_constant__
#define __grid_constant__
#endif
