#include "simd/functor_loops.hpp"

#include <opdock/sdk/loop_nest.hpp>
#include <utility>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/functor_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/trigonometric-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

#include <opdock/functors/functors.inc>

/// What is left after the whole vectors. The first of `sizes` is that of the output's elements.
struct Tail {
  int64_t start;
  int64_t count;
  int64_t padded_count;
  List<int64_t> sizes;
};

/// Runs the loop again on padded copies, so that each functor is compiled once.
HWY_NOINLINE void run_tail(Loop loop, void* out, const void* const* inputs, const Tail& tail,
                           const od_invocation* call) {
  using Bytes = Value<uint8_t>;
  HWY_ALIGN uint8_t padded[sdk::max_operands][sizeof(Value<int64_t>)];
  const void* copies[sdk::max_operands - 1];
  for (size_t i = 1; i < sdk::max_operands; ++i) copies[i - 1] = padded[i];
  for (size_t i = 1; i < tail.sizes.size(); ++i) {
    const int64_t size = tail.sizes[i];
    Bytes::load_first(static_cast<const uint8_t*>(inputs[i - 1]) + tail.start * size,
                      tail.count * size)
        .store(padded[i]);
  }
  loop(padded[0], copies, tail.padded_count, call);
  Bytes::load(padded[0]).store_first(static_cast<uint8_t*>(out) + tail.start * tail.sizes[0],
                                     tail.count * tail.sizes[0]);
}

template <class V>
HWY_INLINE V load_at(const void* input, int64_t index) {
  return V::load(static_cast<const typename V::Stored*>(input) + index);
}

template <class Functor, class Args, class T, size_t... input>
void vector_loop(void* out, const void* const* inputs, int64_t count, const od_invocation* call) {
  using V = Value<T>;
  using Result = typename std::invoke_result_t<Functor, Parameter<Functor, V, input>...>::Stored;
  const auto functor = make_functor<Functor, Args>(call);
  const void* const sources[] = {inputs[input]...};
  const int64_t whole = count & -lanes<T>;
  for (int64_t i = 0; i < whole; i += lanes<T>) {
    functor(load_at<Parameter<Functor, V, input>>(sources[input], i)...)
        .store(static_cast<Result*>(out) + i);
  }
  if (whole == count) return;
  static constexpr int64_t sizes[] = {sizeof(Result),
                                      sizeof(typename Parameter<Functor, V, input>::Stored)...};
  run_tail(vector_loop<Functor, Args, T, input...>, out, inputs,
           {whole, count - whole, lanes<T>, sizes}, call);
}

template <class Functor, class Args, size_t... input>
Loop loop_for(DType dtype, std::index_sequence<input...> /*inputs*/) {
  if constexpr (operator_takes<Args, float>) {
    if (dtype == DType::f32) return vector_loop<Functor, Args, float, input...>;
  }
  if constexpr (operator_takes<Args, int32_t>) {
    if (dtype == DType::i32) return vector_loop<Functor, Args, int32_t, input...>;
  }
  if constexpr (operator_takes<Args, int64_t>) {
    if (dtype == DType::i64) return vector_loop<Functor, Args, int64_t, input...>;
  }
  return nullptr;
}

Loop functor_loop(FunctorId functor, DType dtype) {
  switch (functor) {
#define OPDOCK_CPU_CASE(name, Functor, Args) \
  case FunctorId::name:                      \
    return loop_for<Functor, Args>(dtype, std::make_index_sequence<Args::tensor_count>());
    OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_CPU_CASE)
#undef OPDOCK_CPU_CASE
  }
  return nullptr;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(functor_loop);

Loop find_vector_loop(FunctorId functor, DType dtype) {
  return OPDOCK_CPU_DISPATCH(functor_loop)(functor, dtype);
}

}  // namespace opdock::cpu
#endif
