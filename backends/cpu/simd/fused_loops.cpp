#include "simd/fused_loops.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/fused_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/vocabulary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using F32 = Value<float>;

HWY_INLINE F32 scaled_and_shifted(F32 x, F32 scale, F32 shift) { return x * scale + shift; }
HWY_INLINE F32 difference_plus(F32 a, F32 b, F32 c) { return a - b + c; }
HWY_INLINE F32 difference_minus(F32 a, F32 b, F32 c) { return a - b - c; }
HWY_INLINE F32 softsign(F32 x, F32 one) { return x / (abs(x) + one); }
HWY_INLINE F32 thresholded(F32 x, F32 limit, F32 other) { return select(x > limit, x, other); }
HWY_INLINE Mask<float> has_magnitude(F32 x, F32 magnitude) { return abs(x) == magnitude; }

template <class T>
HWY_INLINE Value<T> clamped(Value<T> x, Value<T> lowest, Value<T> highest) {
  return min(max(x, lowest), highest);
}

template <class T, auto compute, size_t... input>
void fused_loop(void* out, const void* const* inputs, int64_t count,
                const od_invocation* /*call*/) {
  using V = Value<T>;
  const T* const sources[] = {static_cast<const T*>(inputs[input])...};
  using Result = typename decltype(compute(V::load(sources[input])...))::Stored;
  auto* const target = static_cast<Result*>(out);
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + lanes<T> <= count; i += lanes<T>)
    compute(V::load(sources[input] + i)...).store(target + i);
  if (i == count) return;
  Result results[lanes<T>];
  compute(V::load_first(sources[input] + i, count - i)...).store(results);
  std::copy_n(results, count - i, target + i);
}

std::vector<FusedLoop> list_fused_loops() {
  using Id = FunctorId;
  constexpr int previous = FusedStep::previous;
  const auto pair = [&](Id first, Id second) {
    return std::vector<FusedStep>{{first, {0, 1}}, {second, {previous, 2}}};
  };
  return {
      {DType::f32, pair(Id::mul, Id::add), fused_loop<float, scaled_and_shifted, 0, 1, 2>},
      {DType::f32, pair(Id::sub, Id::add), fused_loop<float, difference_plus, 0, 1, 2>},
      {DType::f32, pair(Id::sub, Id::sub), fused_loop<float, difference_minus, 0, 1, 2>},
      {DType::f32, pair(Id::maximum, Id::minimum), fused_loop<float, clamped<float>, 0, 1, 2>},
      {DType::i8, pair(Id::maximum, Id::minimum), fused_loop<int8_t, clamped<int8_t>, 0, 1, 2>},
      {DType::u8, pair(Id::maximum, Id::minimum), fused_loop<uint8_t, clamped<uint8_t>, 0, 1, 2>},
      {DType::f32,
       {{Id::abs, {0}}, {Id::add, {previous, 1}}, {Id::div, {0, previous}}},
       fused_loop<float, softsign, 0, 1>},
      {DType::f32,
       {{Id::greater, {0, 1}}, {Id::where, {previous, 0, 2}}},
       fused_loop<float, thresholded, 0, 1, 2>},
      {DType::f32,
       {{Id::abs, {0}}, {Id::equal, {previous, 1}}},
       fused_loop<float, has_magnitude, 0, 1>},
  };
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(list_fused_loops);

std::span<const FusedLoop> fused_loops() {
  // Never destroyed, since another thread may prepare a plan while the process exits.
  static const auto* const loops = new std::vector(OPDOCK_CPU_DISPATCH(list_fused_loops)());
  return *loops;
}

}  // namespace opdock::cpu
#endif
