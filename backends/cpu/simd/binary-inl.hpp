// The vocabulary's quotients, remainders, powers and operations on bits. See Note [Functors].
#if defined(OPDOCK_CPU_SIMD_BINARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_BINARY_INL
#undef OPDOCK_CPU_SIMD_BINARY_INL
#else
#define OPDOCK_CPU_SIMD_BINARY_INL
#endif

#include "simd/series-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Value<T> quotient(Value<T> a, Value<T> b) {
  return lane_by_lane<T, functors::scalar::quotient<T>>(a, b);
}

/// No quotient of two i32 lies so near a whole number that f64 rounds it to that.
HWY_INLINE I32 quotient(I32 a, I32 b) {
  // A divisor of 0 gives 0, and one of -1 the wrapped negative, as their products do.
  const Mask<int32_t> is_ordinary = b != I32(0) && b != I32(-1);
  const hn::Rebind<int32_t, Tag<double>> words;
  int32_t quotients[lanes<int32_t>];
  int32_t divisors[lanes<int32_t>];
  a.store(quotients);
  select(is_ordinary, b, I32(1)).store(divisors);
  for (int64_t i = 0; i < lanes<int32_t>; i += lanes<double>) {
    const F64 dividend = hn::PromoteTo(Tag<double>(), hn::LoadU(words, quotients + i));
    const F64 divisor = hn::PromoteTo(Tag<double>(), hn::LoadU(words, divisors + i));
    hn::StoreU(hn::DemoteTo(words, (dividend / divisor).raw), words, quotients + i);
  }
  return select(is_ordinary, I32::load(quotients), a * b);
}

template <class T>
HWY_INLINE Value<T> rest(Value<T> a, Value<T> b) {
  using V = Value<T>;
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T> && HWY_NATIVE_FMA) {
    // While floats hold every whole number, the rounded quotient is right or one too large. A fused
    // product then leaves the exact difference.
    const V divisor = abs(b);
    const V times = floor(abs(a) / divisor);
    const V left = mul_add(-times, divisor, abs(a));
    const V size = select(left < V(0), left + divisor, left);
    return with_library_lanes<T, functors::scalar::rest<T>>(
        times < V(1 / Limits::epsilon()) && divisor <= V(Limits::max()),
        V(hn::CopySign(size.raw, a.raw)), a, b);
  } else {
    return lane_by_lane<T, functors::scalar::rest<T>>(a, b);
  }
}

template <class T>
HWY_INLINE Value<T> any_power(Value<T> base, Value<T> exponent) {
  return lane_by_lane<T, functors::scalar::pow<T>>(base, exponent);
}

/// In f64, exp(exponent * log(base)) keeps every digit of an f32.
HWY_INLINE F32 any_power(F32 base, F32 exponent) {
  const hn::Rebind<float, Tag<double>> floats;
  float powers[lanes<float>];
  float exponents[lanes<float>];
  base.store(powers);
  exponent.store(exponents);
  for (int64_t i = 0; i < lanes<float>; i += lanes<double>) {
    const F64 wide_base = hn::PromoteTo(Tag<double>(), hn::LoadU(floats, powers + i));
    const F64 wide_exponent = hn::PromoteTo(Tag<double>(), hn::LoadU(floats, exponents + i));
    const auto [growth, twos] = growth_of(within(88, wide_exponent * log_of_normal(wide_base)));
    hn::StoreU(hn::DemoteTo(floats, ((growth + F64(1)) * two_to_the(twos)).raw), floats,
               powers + i);
  }
  const F32 power = F32::load(powers);
  // These bounds lie within e^-88 and e^88.
  const Mask<float> is_ordinary = base > F32(0) && base < F32(1e38) && abs(exponent) < F32(1e38) &&
                                  power > F32(2e-38) && power < F32(1e38);
  return with_library_lanes<float, functors::scalar::pow<float>>(is_ordinary, power, base,
                                                                 exponent);
}

/// Models write squares and cubes as powers. Those lanes are multiplied out whatever their
/// neighbours hold, so that a result does not depend on where its element lies.
template <class T>
HWY_INLINE Value<T> pow(Value<T> base, Value<T> exponent) {
  const Mask<T> is_square = exponent == Value<T>(2);
  const Value<T> square = base * base;
  if (is_square.all()) return square;
  const Mask<T> is_product = is_square || exponent == Value<T>(3);
  const Value<T> product = select(is_square, square, square * base);
  if (is_product.all()) return product;
  return select(is_product, product, any_power(base, exponent));
}

template <class T>
HWY_INLINE Value<T> or_bits(Value<T> a, Value<T> b) {
  return hn::Or(a.raw, b.raw);
}

template <class T>
HWY_INLINE Value<T> xor_bits(Value<T> a, Value<T> b) {
  return hn::Xor(a.raw, b.raw);
}

/// Processors have no shift of each byte by its own count, so this takes one step for each bit of
/// it.
template <bool is_left, int step = 4>
HWY_INLINE Value<uint8_t> shifted_bytes(Value<uint8_t> a, Value<uint8_t> places) {
  const auto moved = is_left ? hn::ShiftLeft<step>(a.raw) : hn::ShiftRight<step>(a.raw);
  a = hn::IfThenElse(hn::TestBit(places.raw, Value<uint8_t>(step).raw), moved, a.raw);
  if constexpr (step == 1) {
    return a;
  } else {
    return shifted_bytes<is_left, step / 2>(a, places);
  }
}

/// In these two, `places` is less than the width and not negative.
template <class T>
HWY_INLINE Value<T> shifted_left(Value<T> a, Value<T> places) {
  if constexpr (sizeof(T) == 1) {
    return shifted_bytes<true>(a, places);
  } else {
    const Tag<hwy::MakeUnsigned<T>> bits;
    return hn::BitCast(Tag<T>(), hn::BitCast(bits, a.raw) << hn::BitCast(bits, places.raw));
  }
}

template <class T>
HWY_INLINE Value<T> shifted_right(Value<T> a, Value<T> places) {
  if constexpr (sizeof(T) == 1) {
    return shifted_bytes<false>(a, places);
  } else {
    return a.raw >> places.raw;
  }
}

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
