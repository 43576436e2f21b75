// The loop of a functor for any dtype.
#pragma once

#include "simd/functor_loops.hpp"

namespace opdock::cpu {

/// The fastest loop for an operator whose type T is stored as `dtype`.
Loop find_functor_loop(FunctorId functor, DType dtype);

/// For each computed dtype of an operator but those that `has_vector_loops`; null for any other.
Loop find_scalar_loop(FunctorId functor, DType dtype);

}  // namespace opdock::cpu
