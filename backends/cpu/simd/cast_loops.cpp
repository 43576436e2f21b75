#include "simd/cast_loops.hpp"

#include <algorithm>
#include <limits>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/cast_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using F32 = Value<float>;

/// Saturates, and gives 0 for NaN.
template <class To>
HWY_INLINE void cast_vector(const float* source, To* target) {
  using Limits = std::numeric_limits<To>;
  const F32 x = F32::load(source);
  const auto number = hn::IfThenElseZero((x == x).raw, x.raw);
  if constexpr (std::is_same_v<To, int32_t>) {
    // 2^31 is the nearest f32 to the largest i32, so no bound in f32 can give that.
    const auto is_large = (x >= F32(0x1p31)).raw;
    const auto whole = hn::ConvertTo(
        Tag<To>(), hn::Max(hn::IfThenZeroElse(is_large, number), F32(Limits::min()).raw));
    select({hn::RebindMask(Tag<To>(), is_large)}, Value<To>(Limits::max()), Value<To>(whole))
        .store(target);
  } else {
    const auto held = hn::Min(hn::Max(number, F32(Limits::min()).raw), F32(Limits::max()).raw);
    const hn::Rebind<To, Tag<float>> narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::ConvertTo(Tag<int32_t>(), held)), narrow, target);
  }
}

HWY_INLINE void cast_vector(const float* source, bool* target) {
  (F32::load(source) != F32(0)).store(reinterpret_cast<uint8_t*>(target));
}

HWY_INLINE void cast_vector(const int64_t* source, bool* target) {
  using I64 = Value<int64_t>;
  for (int64_t i = 0; i < lanes<float>; i += lanes<int64_t>)
    (I64::load(source + i) != I64(0)).store(reinterpret_cast<uint8_t*>(target + i));
}

HWY_INLINE void cast_vector(const uint8_t* source, float* target) {
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Tag<float>>(), source);
  F32(hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), bytes))).store(target);
}

template <class From, class To>
void cast_all(void* out, const void* const* inputs, int64_t count, const od_invocation* /*call*/) {
  constexpr int64_t step = lanes<float>;
  const auto* source = static_cast<const From*>(inputs[0]);
  auto* target = static_cast<To*>(out);
  if constexpr (std::is_same_v<From, float> && sizeof(To) == 1) {
    // Narrowing several vectors together takes fewer shuffles.
    constexpr bool is_bool = std::is_same_v<To, bool>;
    const ByteQuantizer quantizer(0, std::is_signed_v<To>);
    for (; count >= panel_width;
         count -= panel_width, source += panel_width, target += panel_width) {
      quantizer.store<!is_bool>(target, [&](int v) HWY_ATTR {
        const F32 x = F32::load(source + v * step);
        return is_bool ? F32(hn::IfThenZeroElse((x == F32(0)).raw, F32(1).raw))
                       : F32(hn::Trunc(x.raw));
      });
    }
  }
  for (; count >= step; count -= step, source += step, target += step) cast_vector(source, target);
  if (count == 0) return;
  From padded[step] = {};
  To results[step];
  std::copy_n(source, count, padded);
  cast_vector(padded, results);
  std::copy_n(results, count, target);
}

Loop vector_cast(DType from, DType to) {
  if (to == DType::f32 && (from == DType::u8 || from == DType::boolean))
    return cast_all<uint8_t, float>;
  if (from == DType::i64 && to == DType::boolean) return cast_all<int64_t, bool>;
  if (from != DType::f32) return nullptr;
  switch (to) {
    case DType::boolean: return cast_all<float, bool>;
    case DType::i8: return cast_all<float, int8_t>;
    case DType::u8: return cast_all<float, uint8_t>;
    case DType::i16: return cast_all<float, int16_t>;
    case DType::u16: return cast_all<float, uint16_t>;
    case DType::i32: return cast_all<float, int32_t>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(vector_cast);

Loop find_vector_cast(DType from, DType to) { return OPDOCK_CPU_DISPATCH(vector_cast)(from, to); }

}  // namespace opdock::cpu
#endif
