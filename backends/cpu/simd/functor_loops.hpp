// The operators that have a functor, and the vector loops compiled from those functors.
#pragma once

#include <opdock/functors/binding.hpp>
#include <opdock/generated/functors.hpp>

#include "simd/loop.hpp"

namespace opdock::cpu {

#define OPDOCK_CPU_ENUMERATOR(name, Functor, Args) name,
enum class FunctorId { OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_CPU_ENUMERATOR) };
#undef OPDOCK_CPU_ENUMERATOR

template <class T>
inline constexpr bool has_vector_loops =
    std::is_same_v<T, float> || std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t>;

/// Null unless the operator takes `dtype`, and that `has_vector_loops`.
Loop find_vector_loop(FunctorId functor, DType dtype);

using functors::make_functor;
using functors::operator_takes;
using functors::Parameter;

}  // namespace opdock::cpu
