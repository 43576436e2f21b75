#include "simd/functor_loops.hpp"

#include <opdock/sdk/loop_nest.hpp>
#include <utility>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/functor_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/binary-inl.hpp"
#include "simd/trigonometric-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

#include <opdock/functors/functors.inc>

#include "simd/composite_functors.inc"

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

template <class V>
HWY_INLINE void store_at(V value, void* out, int64_t index) {
  value.store(static_cast<typename V::Stored*>(out) + index);
}

/// The truths of bytes are bytes already.
template <class T>
  requires(sizeof(T) == 1)
HWY_INLINE void store_at(Mask<T> truths, void* out, int64_t index) {
  store_at(Value<T>(hn::IfThenElseZero(truths.raw, Value<T>(1).raw)), out, index);
}

template <class Functor, class... Listed>
constexpr bool is_among = (std::is_same_v<Functor, Listed> || ...);

/// Counting the vectors would take these as long as their work, where that is in the cache.
template <class Functor, class T>
constexpr bool is_unrolled =
    std::is_same_v<T, float> &&
    is_among<Functor, Add, Sub, Mul, Maximum, Minimum, Abs, Neg, Relu, Where>;

template <class Functor, class Args, class T, size_t... input>
void vector_loop(void* out, const void* const* inputs, int64_t count, const od_invocation* call) {
  using V = Value<T>;
  using Result = typename std::invoke_result_t<Functor, Parameter<Functor, V, input>...>::Stored;
  const auto functor = make_functor<Functor, Args>(call);
  const void* const sources[] = {inputs[input]...};
  const int64_t whole = count & -lanes<T>;
  int64_t i = 0;
  if constexpr (is_unrolled<Functor, T>) {
    while (i + 4 * lanes<T> <= whole) {
#pragma GCC unroll 4
      for (int vector = 0; vector < 4; ++vector, i += lanes<T>)
        store_at(functor(load_at<Parameter<Functor, V, input>>(sources[input], i)...), out, i);
    }
  }
  for (; i < whole; i += lanes<T>)
    store_at(functor(load_at<Parameter<Functor, V, input>>(sources[input], i)...), out, i);
  if (whole == count) return;
  static constexpr int64_t sizes[] = {sizeof(Result),
                                      sizeof(typename Parameter<Functor, V, input>::Stored)...};
  run_tail(vector_loop<Functor, Args, T, input...>, out, inputs,
           {whole, count - whole, lanes<T>, sizes}, call);
}

template <class Functor, class GeneratedArgs, size_t... input>
Loop loop_for(DType dtype, std::index_sequence<input...> /*inputs*/) {
  using Args = FunctorArgs<GeneratedArgs>;
  // Each loop costs compile time, so other integers get only what masks, images and packed bits
  // need.
  if constexpr (is_among<Functor, LogicalAnd, LogicalOr, LogicalNot, Equal, NotEqual>) {
    if (size_of(dtype) == 1) return vector_loop<Functor, Args, uint8_t, input...>;
  }
  if constexpr (is_among<Functor, Add, Maximum, Minimum, ShiftLeft, ShiftRight>) {
    if (dtype == DType::u8) return vector_loop<Functor, Args, uint8_t, input...>;
  }
  if constexpr (is_among<Functor, Abs, Maximum, Minimum>) {
    if (dtype == DType::i8) return vector_loop<Functor, Args, int8_t, input...>;
  }
  if constexpr (is_among<Functor, ShiftLeft, ShiftRight>) {
    if (dtype == DType::u32) return vector_loop<Functor, Args, uint32_t, input...>;
  }
  if constexpr (operator_takes<Args, float>) {
    if (dtype == DType::f32) return vector_loop<Functor, Args, float, input...>;
  }
  if constexpr (operator_takes<Args, double>) {
    if (dtype == DType::f64) return vector_loop<Functor, Args, double, input...>;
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
    return loop_for<Functor, Args>(dtype,    \
                                   std::make_index_sequence<FunctorArgs<Args>::tensor_count>());
    OPDOCK_CPU_FOR_EACH_FUNCTOR(OPDOCK_CPU_CASE)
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
