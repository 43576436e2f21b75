// The functions that are summed from their Taylor series: expm1, and exp, log and tanh of f64.
#if defined(OPDOCK_CPU_SIMD_SERIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_SERIES_INL
#undef OPDOCK_CPU_SIMD_SERIES_INL
#else
#define OPDOCK_CPU_SIMD_SERIES_INL
#endif

#include "simd/transcendental-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

using F64 = Value<double>;

template <class T>
using Integers = Value<hwy::MakeSigned<T>>;

template <class T>
HWY_INLINE Integers<T> as_integers(Value<T> x) {
  return hn::BitCast(Tag<hwy::MakeSigned<T>>(), x.raw);
}

/// A sum with this has no bits left for a fraction, so it rounds to a whole number. That number is
/// in the lowest bits of the sum.
template <class T>
inline constexpr T rounder = T{1.5} / std::numeric_limits<T>::epsilon();

constexpr double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }

/// The sum of x^k / (first + step * k)! over `terms` values of k, from 0 on.
template <int first, int step, int terms, class T>
HWY_INLINE Value<T> taylor(Value<T> x) {
  constexpr double lowest = 1 / factorial(first);
  if constexpr (terms == 1) {
    return Value<T>(lowest);
  } else {
    return mul_add(taylor<first + step, step, terms - 1>(x), x, Value<T>(lowest));
  }
}

/// ln 2 as a sum. The first part is so short that its product with an exponent is exact.
template <class T>
inline constexpr T ln2_parts[] = {ln2_high, ln2_low};
template <>
inline constexpr double ln2_parts<double>[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};

/// e^x as (1 + growth) * 2^twos, where twos is whole.
template <class T>
struct Growth {
  Value<T> growth;
  Value<T> twos;
};

template <class T>
HWY_INLINE Growth<T> growth_of(Value<T> x) {
  using V = Value<T>;
  const V twos = mul_add(x, V(std::numbers::log2e), V(rounder<T>)) - V(rounder<T>);
  const V rest = mul_add(twos, V(-ln2_parts<T>[1]), mul_add(twos, V(-ln2_parts<T>[0]), x));
  // |rest| <= ln 2 / 2
  return {mul_add(rest * rest, taylor < 2, 1, sizeof(T) == 4 ? 6 : 12 > (rest), rest), twos};
}

/// For a whole exponent whose power is a normal number.
template <class T>
HWY_INLINE Value<T> two_to_the(Value<T> exponent) {
  using Limits = std::numeric_limits<T>;
  const Value<T> biased = exponent + Value<T>(rounder<T> + (Limits::max_exponent - 1));
  const auto bits = hn::BitCast(Tag<hwy::MakeUnsigned<T>>(), biased.raw);
  return hn::BitCast(Tag<T>(), hn::ShiftLeft<Limits::digits - 1>(bits));
}

/// NaN passes through.
template <class T>
HWY_INLINE Value<T> within(double limit, Value<T> x) {
  using V = Value<T>;
  return select(x > V(limit), V(limit), select(x < V(-limit), V(-limit), x));
}

HWY_INLINE F64 exp(F64 x) {
  if (HWY_LIKELY((abs(x) < F64(700)).all())) {
    const auto [growth, twos] = growth_of(x);
    return (growth + F64(1)) * two_to_the(twos);
  }
  // Masked scores land here, and a product that underflows is slow on some processors.
  const Mask<double> vanishes = x < F64(-746);
  const auto [growth, twos] = growth_of(select(vanishes, F64(0), within(746, x)));
  // In two steps, since 2^twos alone may be out of range when the result is not.
  const F64 half = floor(twos * F64(0.5));
  return select(vanishes, F64(0), (growth + F64(1)) * two_to_the(half) * two_to_the(twos - half));
}

/// Beyond this, e^x or the 1 beside it rounds away.
inline constexpr double largest_growing_exponent = 40;

template <class T>
HWY_INLINE Value<T> expm1_of_moderate(Value<T> x) {
  const auto [growth, twos] = growth_of(within(largest_growing_exponent, x));
  const Value<T> power = two_to_the(twos);
  return mul_add(growth, power, power - Value<T>(1));
}

template <class T>
HWY_INLINE Value<T> expm1(Value<T> x) {
  const Value<T> result = hn::CopySign(expm1_of_moderate(x).raw, x.raw);
  const Mask<T> is_moderate = x < Value<T>(largest_growing_exponent);
  return HWY_LIKELY(is_moderate.all()) ? result : select(is_moderate, result, exp(x));
}

HWY_INLINE F64 tanh(F64 x) {
  const F64 grown = expm1_of_moderate(abs(x + x));
  return hn::CopySign((grown / (grown + F64(2))).raw, x.raw);
}

/// The sum of 2 x^k / (first + 2k), over the denominators up to 21.
template <int first>
HWY_INLINE F64 odd_reciprocals(F64 x) {
  if constexpr (first == 21) {
    return F64(2.0 / first);
  } else {
    return mul_add(odd_reciprocals<first + 2>(x), x, F64(2.0 / first));
  }
}

/// For a positive number that is neither denormal nor infinite.
HWY_INLINE F64 log_of_normal(F64 x) {
  constexpr int fraction_bits = std::numeric_limits<double>::digits - 1;
  constexpr int bias = std::numeric_limits<double>::max_exponent - 1;
  using Bits = Value<uint64_t>;
  const auto bits_in = [](F64 y) HWY_ATTR { return Bits(hn::BitCast(Tag<uint64_t>(), y.raw)); };
  const auto with_bits = [](Bits y) HWY_ATTR { return F64(hn::BitCast(Tag<double>(), y.raw)); };
  // x = (1 + f) * 2^twos, with 1 + f between sqrt(1/2) and sqrt(2).
  const Bits biased = hn::ShiftRight<fraction_bits>(
      (bits_in(x) + (bits_in(F64(1)) - bits_in(F64(std::numbers::sqrt2 / 2)))).raw);
  const F64 twos = with_bits(biased + bits_in(F64(rounder<double>))) - F64(rounder<double> + bias);
  const Bits scale = Bits(hn::ShiftLeft<fraction_bits>(biased.raw)) - bits_in(F64(1));
  const F64 f = with_bits(bits_in(x) - scale) - F64(1);
  // log(1 + f) is 2 atanh(s), whose first term 2s is f - sf.
  const F64 s = f / (f + F64(2));
  const F64 square = s * s;
  const F64 curve = s * (square * odd_reciprocals<3>(square) - f);
  return mul_add(twos, F64(ln2_parts<double>[0]),
                 mul_add(twos, F64(ln2_parts<double>[1]), curve) + f);
}

HWY_INLINE F64 log(F64 x) {
  using Limits = std::numeric_limits<double>;
  return with_library_lanes<double, functors::scalar::log<double>>(
      x >= F64(Limits::min()) && x <= F64(Limits::max()), log_of_normal(x), x);
}

HWY_INLINE F64 erf(F64 x) { return lane_by_lane<double, functors::scalar::erf<double>>(x); }

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
