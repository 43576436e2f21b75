#include "simd/half_loops.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/half_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

// Highway's emulation of f16 loses infinities, so only the processor's conversions are used.
constexpr bool converts_f16 = (HWY_TARGET & (HWY_AVX2 | HWY_AVX3 | HWY_NEON)) != 0;

using Halves = hn::Rebind<uint16_t, Tag<float>>;
using Words = Tag<uint32_t>;
using Float16s = hn::Rebind<hwy::float16_t, Tag<float>>;

HWY_INLINE void convert_vector(const Float16* source, float* target) {
  const auto halves = hn::LoadU(Float16s(), reinterpret_cast<const hwy::float16_t*>(source));
  Value<float>(hn::PromoteTo(Tag<float>(), halves)).store(target);
}

HWY_INLINE void convert_vector(const float* source, Float16* target) {
  hn::StoreU(hn::DemoteTo(Float16s(), Value<float>::load(source).raw), Float16s(),
             reinterpret_cast<hwy::float16_t*>(target));
}

HWY_INLINE void convert_vector(const BFloat16* source, float* target) {
  const auto words = hn::PromoteTo(Words(), hn::LoadU(Halves(), &source->bits));
  Value<float>(hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(words))).store(target);
}

// Highway's own conversion truncates.
HWY_INLINE void convert_vector(const float* source, BFloat16* target) {
  const auto floats = Value<float>::load(source).raw;
  const auto words = hn::BitCast(Words(), floats);
  const auto is_odd = hn::And(hn::ShiftRight<16>(words), hn::Set(Words(), 1));
  const auto rounded = hn::Add(words, hn::Add(is_odd, hn::Set(Words(), 0x7fff)));
  const auto quiet = hn::Or(words, hn::Set(Words(), 0x400000));
  const auto chosen = hn::IfThenElse(hn::RebindMask(Words(), hn::IsNaN(floats)), quiet, rounded);
  hn::StoreU(hn::TruncateTo(Halves(), hn::ShiftRight<16>(chosen)), Halves(), &target->bits);
}

template <class From, class To>
void convert(void* out, const void* const* inputs, int64_t count, const od_invocation* /*call*/) {
  const auto* source = static_cast<const From*>(inputs[0]);
  auto* target = static_cast<To*>(out);
  int64_t i = 0;
  if (converts_f16 || std::is_same_v<From, BFloat16> || std::is_same_v<To, BFloat16>) {
    for (; i + lanes<float> <= count; i += lanes<float>) convert_vector(source + i, target + i);
  }
  for (; i < count; ++i) target[i] = static_cast<To>(source[i]);
}

Loop widening_loop(DType half) {
  return half == DType::f16 ? convert<Float16, float> : convert<BFloat16, float>;
}

Loop narrowing_loop(DType half) {
  return half == DType::f16 ? convert<float, Float16> : convert<float, BFloat16>;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(widening_loop);
HWY_EXPORT(narrowing_loop);

Loop find_widening_loop(DType half) { return OPDOCK_CPU_DISPATCH(widening_loop)(half); }

Loop find_narrowing_loop(DType half) { return OPDOCK_CPU_DISPATCH(narrowing_loop)(half); }

}  // namespace opdock::cpu
#endif
