// The functors' vocabulary on Highway, less the functions that have files of their own. See Note
// [Functors].
#if defined(OPDOCK_CPU_SIMD_VOCABULARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_VOCABULARY_INL
#undef OPDOCK_CPU_SIMD_VOCABULARY_INL
#else
#define OPDOCK_CPU_SIMD_VOCABULARY_INL
#endif

#include <limits>

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Mask<T> is_nan(Value<T> x) {
  return {hn::IsNaN(x.raw)};
}

template <class T>
HWY_INLINE Value<T> abs(Value<T> x) {
  return hn::Abs(x.raw);
}

template <class T>
HWY_INLINE Value<T> sqrt(Value<T> x) {
  return hn::Sqrt(x.raw);
}

// Where Highway has no instruction for it, its Floor loses the sign of a zero.
template <class T>
HWY_INLINE Value<T> floor(Value<T> x) {
  return hn::CopySign(hn::Floor(x.raw), x.raw);
}

template <class T>
HWY_INLINE Value<T> ceil(Value<T> x) {
  return hn::CopySign(hn::Ceil(x.raw), x.raw);
}

template <class T>
HWY_INLINE Value<T> round(Value<T> x) {
  // From here on there are no bits for a fraction, so the sum rounds to even.
  const Value<T> whole(1 / std::numeric_limits<T>::epsilon());
  const Value<T> size = abs(x);
  return select(size < whole, Value<T>(hn::CopySign((size + whole - whole).raw, x.raw)), x);
}

// What Highway's Max and Min do with NaN depends on the target.
template <class T>
HWY_INLINE Value<T> max(Value<T> a, Value<T> b) {
  if constexpr (std::is_floating_point_v<T>) {
    return select(a > b || is_nan(a), a, b);
  } else {
    return hn::Max(a.raw, b.raw);
  }
}

template <class T>
HWY_INLINE Value<T> min(Value<T> a, Value<T> b) {
  if constexpr (std::is_floating_point_v<T>) {
    return select(a < b || is_nan(a), a, b);
  } else {
    return hn::Min(a.raw, b.raw);
  }
}

template <class T>
using Scalar = functors::scalar::Value<T>;

/// For a word of the scalar vocabulary that has no vector form.
template <class T, auto word, class... Second>
HWY_INLINE Value<T> lane_by_lane(Value<T> a, Second... b) {
  T first[lanes<T>];
  [[maybe_unused]] T second[lanes<T>];
  a.store(first);
  (b.store(second), ...);
  for (int64_t i = 0; i < lanes<T>; ++i) {
    if constexpr (sizeof...(b) == 0) {
      first[i] = word(Scalar<T>(first[i])).raw;
    } else {
      first[i] = word(Scalar<T>(first[i]), Scalar<T>(second[i])).raw;
    }
  }
  return Value<T>::load(first);
}

/// Leaves the lanes that a vector form does not cover to the scalar word.
template <class T, auto word, class... Operands>
HWY_INLINE Value<T> with_library_lanes(Mask<T> is_covered, Value<T> result, Operands... operands) {
  if (HWY_LIKELY(is_covered.all())) return result;
  return select(is_covered, result, lane_by_lane<T, word>(operands...));
}

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
