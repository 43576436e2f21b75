// The operators that have a functor, and the loops compiled from those functors.
#pragma once

#include <algorithm>
#include <opdock/generated/functors.hpp>
#include <tuple>

#include "elementwise/loop.hpp"

namespace opdock::cpu {

#define OPDOCK_CPU_ENUMERATOR(name, Functor, Args) name,
enum class FunctorId { OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_CPU_ENUMERATOR) };
#undef OPDOCK_CPU_ENUMERATOR

/// The fastest loop for an operator whose type T is stored as `dtype`.
Loop find_functor_loop(FunctorId functor, DType dtype);

/// Between them these serve each computed dtype of an operator, and give null for any other.
Loop find_vector_loop(FunctorId functor, DType dtype);
Loop find_scalar_loop(FunctorId functor, DType dtype);

template <class T>
inline constexpr bool has_vector_loops =
    std::is_same_v<T, float> || std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t>;

template <class Args, class T>
inline constexpr bool operator_takes =
    std::count(Args::operator_dtypes.begin(), Args::operator_dtypes.end(), dtype_of<T>) != 0;

template <class Functor, class Args>
Functor make_functor(const od_invocation* call) {
  return std::apply([](auto... attributes) { return Functor{attributes...}; },
                    Args(call).attributes());
}

/// Only its type is used: a tuple of the parameters of a call operator.
template <class Result, class Functor, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (Functor::*)(Parameters...) const);

/// The type of a functor's parameter when it computes on V: V itself, or its Truth.
template <class Functor, class V, size_t index>
using Parameter =
    std::tuple_element_t<index, decltype(parameters_of(&Functor::template operator()<V>))>;

}  // namespace opdock::cpu
