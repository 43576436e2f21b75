// Conversions between f32 and the two 16-bit float types.
#pragma once

#include <opdock/dtype.hpp>

#include "simd/loop.hpp"

namespace opdock::cpu {

Loop find_widening_loop(DType half);
/// Rounds to nearest, ties to even.
Loop find_narrowing_loop(DType half);

}  // namespace opdock::cpu
