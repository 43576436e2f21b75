// The casts between f32 and the narrow integers, which compilers vectorise badly.
#pragma once

#include <opdock/dtype.hpp>

#include "simd/loop.hpp"

namespace opdock::cpu {

/// Null for a pair that is left to plain loops.
Loop find_vector_cast(DType from, DType to);

}  // namespace opdock::cpu
