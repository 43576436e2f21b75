// The functors for the dtypes that have no Highway loops. The compiler vectorises what it can.
#include <opdock/functors/scalar.hpp>
#include <utility>

#include "elementwise/elementwise.hpp"
#include "elementwise/functor.hpp"

namespace opdock::functors::scalar {

// The words that composite_functors.inc needs for integers.
template <class T>
OPDOCK_FUNCTOR Value<T> or_bits(Value<T> a, Value<T> b) {
  return Value<T>(a.raw | b.raw);
}

template <class T>
OPDOCK_FUNCTOR Value<T> xor_bits(Value<T> a, Value<T> b) {
  return Value<T>(a.raw ^ b.raw);
}

template <class T>
OPDOCK_FUNCTOR Value<T> shifted_left(Value<T> a, Value<T> places) {
  return Value<T>(a.raw << places.raw);
}

template <class T>
OPDOCK_FUNCTOR Value<T> shifted_right(Value<T> a, Value<T> places) {
  return Value<T>(a.raw >> places.raw);
}

#include "simd/composite_functors.inc"

}  // namespace opdock::functors::scalar

namespace opdock::cpu {
namespace {

using functors::scalar::unwrap;
using functors::scalar::Value;

template <class V>
V element(const void* input, int64_t index) {
  return V(static_cast<const InMemory<decltype(unwrap(V(0)))>*>(input)[index]);
}

template <class Functor, class Args, class T, size_t... input>
void scalar_loop(void* out, const void* const* inputs, int64_t count, const od_invocation* call) {
  using V = Value<T>;
  using Result = decltype(unwrap(Functor()(Parameter<Functor, V, input>(0)...)));
  const auto functor = make_functor<Functor, Args>(call);
  const void* const sources[] = {inputs[input]...};
  auto* const results = static_cast<InMemory<Result>*>(out);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    results[i] = unwrap(functor(element<Parameter<Functor, V, input>>(sources[input], i)...));
}

template <class Functor, class GeneratedArgs, size_t... input>
Loop loop_for(DType dtype, std::index_sequence<input...> /*inputs*/) {
  using Args = FunctorArgs<GeneratedArgs>;
  return visit_dtype(dtype, []<class T>(T /*type*/) -> Loop {
    if constexpr (operator_takes<Args, T> && !Half<T> && !has_vector_loops<T>) {
      return scalar_loop<Functor, Args, T, input...>;
    }
    return nullptr;
  });
}

}  // namespace

Loop find_scalar_loop(FunctorId functor, DType dtype) {
  switch (functor) {
#define OPDOCK_CPU_CASE(name, Functor, Args)          \
  case FunctorId::name:                               \
    return loop_for<functors::scalar::Functor, Args>( \
        dtype, std::make_index_sequence<FunctorArgs<Args>::tensor_count>());
    OPDOCK_CPU_FOR_EACH_FUNCTOR(OPDOCK_CPU_CASE)
#undef OPDOCK_CPU_CASE
  }
  return nullptr;
}

}  // namespace opdock::cpu
