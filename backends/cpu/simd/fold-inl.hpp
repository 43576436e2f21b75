// Folds a dense row into one element, and several rows into one.
#if defined(OPDOCK_CPU_SIMD_FOLD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_FOLD_INL
#undef OPDOCK_CPU_SIMD_FOLD_INL
#else
#define OPDOCK_CPU_SIMD_FOLD_INL
#endif

#include "simd/folds.hpp"
#include "simd/vocabulary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

template <Fold fold, class T>
HWY_INLINE Value<T> combine(Value<T> a, Value<T> b) {
  if constexpr (fold == Fold::sum) return a + b;
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  if constexpr (fold != Fold::sum && std::is_floating_point_v<T>) {
    // x86 gives the second operand if either is NaN, and a lane of ones is NaN.
    const auto extreme = fold == Fold::max ? hn::Max(b.raw, a.raw) : hn::Min(b.raw, a.raw);
    return hn::Or(extreme, hn::VecFromMask(Tag<T>(), is_nan(b).raw));
  }
#endif
  return fold == Fold::max ? max(a, b) : min(a, b);
}

/// Integers wrap. For AVX-512, g++ adds Highway's lanes as signed numbers, which must not overflow.
template <class T>
HWY_INLINE T sum_of_lanes(Value<T> x) {
  if constexpr (std::is_integral_v<T>) {
    T each[lanes<T>];
    x.store(each);
    std::make_unsigned_t<T> sum = 0;
    for (const T lane : each) sum += static_cast<std::make_unsigned_t<T>>(lane);
    return static_cast<T>(sum);
  } else {
    return hn::GetLane(hn::SumOfLanes(Tag<T>(), x.raw));
  }
}

template <Fold fold, class T>
HWY_INLINE T combine_lanes(Value<T> x) {
  if constexpr (fold == Fold::sum) return sum_of_lanes(x);
  if constexpr (std::is_floating_point_v<T>) {
    if (!hn::AllFalse(Tag<T>(), is_nan(x).raw)) return std::numeric_limits<T>::quiet_NaN();
  }
  return hn::GetLane((fold == Fold::max ? max_of_lanes(x) : min_of_lanes(x)).raw);
}

struct Unchanged {
  template <class V>
  HWY_INLINE V operator()(V x) const {
    return x;
  }
};

/// Folds `map` of each element. Long rows are halved, so that the rounding error of a sum grows
/// with the logarithm of its length.
template <Fold fold, class T, class Map = Unchanged>
T fold_row(const T* x, int64_t count, Map map = {}) {
  using V = Value<T>;
  constexpr int64_t step = 4 * lanes<T>;  // Four chains hide the latency of one.
  if (count > 32 * step) {
    const int64_t half = count / (2 * step) * step;
    const V front(fold_row<fold>(x, half, map));
    const V back(fold_row<fold>(x + half, count - half, map));
    return hn::GetLane(combine<fold>(front, back).raw);
  }
  const V identity(identity_of<T>(fold));
  V chains[] = {identity, identity, identity, identity};
  int64_t i = 0;
  for (; i + step <= count; i += step) {
#pragma GCC unroll 4
    for (int chain = 0; chain < 4; ++chain) {
      chains[chain] = combine<fold>(chains[chain], map(V::load(x + i + chain * lanes<T>)));
    }
  }
  V result =
      combine<fold>(combine<fold>(chains[0], chains[1]), combine<fold>(chains[2], chains[3]));
  for (; i + lanes<T> <= count; i += lanes<T>) result = combine<fold>(result, map(V::load(x + i)));
  if (count < lanes<T>) {
    const Mask<T> is_element{hn::FirstN(Tag<T>(), count)};
    result = select(is_element, map(V::load_first(x, count)), identity);
  } else if (i < count) {
    const int64_t last = count - lanes<T>;
    const Mask<T> is_folded{hn::FirstN(Tag<T>(), i - last)};
    result = combine<fold>(result, select(is_folded, identity, map(V::load(x + last))));
  }
  return combine_lanes<fold>(result);
}

/// The last vectors of a row may overlap those before.
template <Fold fold, int vectors>
HWY_INLINE void fold_shifted_row(float* out, const std::byte* x, Ints shifts, int64_t columns) {
  using V = Value<float>;
  constexpr int64_t width = vectors * lanes<float>;
  for (int64_t next = 0; next < columns; next += width) {
    const int64_t column = std::min(next, columns - width);
    V::Raw results[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) results[v] = V(identity_of<float>(fold)).raw;
    for (const int64_t shift : shifts) {
      const float* terms = reinterpret_cast<const float*>(x + shift) + column;
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        results[v] = combine<fold>(V(results[v]), V::load(terms + v * lanes<float>)).raw;
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) V(results[v]).store(out + column + v * lanes<float>);
  }
}

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
