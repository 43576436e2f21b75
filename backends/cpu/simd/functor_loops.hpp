// The operators that have a functor, and the vector loops compiled from those functors.
#pragma once

#include <opdock/functors/binding.hpp>
#include <opdock/generated/args/exponential.hpp>
#include <opdock/generated/functors.hpp>

#include "simd/loop.hpp"

/// The functors that all backends share, and then those of composite_functors.inc.
#define OPDOCK_CPU_FOR_EACH_FUNCTOR(X)                    \
  OPDOCK_FOR_EACH_FUNCTOR(X)                              \
  X(bitwise_or, BitwiseOr, opdock::sdk::BitwiseOrArgs)    \
  X(bitwise_xor, BitwiseXor, opdock::sdk::BitwiseXorArgs) \
  X(shift_left, ShiftLeft, opdock::sdk::ShiftLeftArgs)    \
  X(shift_right, ShiftRight, opdock::sdk::ShiftRightArgs) \
  X(acos, Acos, opdock::sdk::AcosArgs)                    \
  X(ceil, Ceil, opdock::sdk::CeilArgs)                    \
  X(round, Round, opdock::sdk::RoundArgs)                 \
  X(expm1, Expm1, opdock::sdk::Expm1Args)

namespace opdock::cpu {

/// Adds what is generated only for an operator whose schema has a functor.
template <class Args>
struct CompositeArgs : Args {
  using Args::Args;
  static constexpr uint32_t tensor_count = requires { Args::b_index; } ? 2 : 1;
  std::tuple<> attributes() const { return {}; }
};

template <class Args>
concept HasSharedFunctor = requires { Args::tensor_count; };

template <class Args>
using FunctorArgs = std::conditional_t<HasSharedFunctor<Args>, Args, CompositeArgs<Args>>;

#define OPDOCK_CPU_ENUMERATOR(name, Functor, Args) name,
enum class FunctorId { OPDOCK_CPU_FOR_EACH_FUNCTOR(OPDOCK_CPU_ENUMERATOR) };
#undef OPDOCK_CPU_ENUMERATOR

template <class T>
inline constexpr bool has_vector_loops =
    std::is_floating_point_v<T> || std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t>;

/// Null unless the operator takes `dtype`, and that `has_vector_loops`. A few have one for other
/// dtypes too.
Loop find_vector_loop(FunctorId functor, DType dtype);

using functors::make_functor;
using functors::operator_takes;
using functors::Parameter;

}  // namespace opdock::cpu
