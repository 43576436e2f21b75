// Conversions between dtypes.
#pragma once

#include <opdock/dtype.hpp>

#include "simd/loop.hpp"

namespace opdock::cpu {

/// Converts between the computed forms of two dtypes. See Note [Staging].
Loop find_cast_loop(DType from, DType to);

}  // namespace opdock::cpu
