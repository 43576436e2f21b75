// sin, cos, atan2 and acos. Large angles go to the C library, which reduces them exactly.
#if defined(OPDOCK_CPU_SIMD_TRIGONOMETRIC_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_TRIGONOMETRIC_INL
#undef OPDOCK_CPU_SIMD_TRIGONOMETRIC_INL
#else
#define OPDOCK_CPU_SIMD_TRIGONOMETRIC_INL
#endif

#include "simd/series-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

/// pi / 2 as a sum. All parts but the last have 12 bits in f32 and 33 in f64, so their products
/// with the count of right angles in `largest_reduced_angle` are exact.
template <class T>
inline constexpr T right_angle_parts[] = {0x1.92p+0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68cp-39F,
                                          0x1.1a6262p-54F};
template <>
inline constexpr double right_angle_parts<double>[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34,
                                                       0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
template <class T>
inline constexpr T largest_reduced_angle = sizeof(T) == 4 ? 6400 : 1.6e6;

template <class T>
HWY_INLINE Mask<T> lacks_bit(Integers<T> bits, int bit) {
  return {hn::RebindMask(Tag<T>(), ((bits & Integers<T>(bit)) == Integers<T>(0)).raw)};
}

/// sin(size + turns * pi / 2), for a size from 0 to largest_reduced_angle.
template <class T>
HWY_INLINE Value<T> turned_sine(Value<T> size, int turns) {
  using V = Value<T>;
  const V shifted = mul_add(size, V(2 * std::numbers::inv_pi), V(rounder<T>));
  const V count = shifted - V(rounder<T>);
  V angle = size;
#pragma GCC unroll 5
  for (const T part : right_angle_parts<T>) angle = mul_add(count, V(-part), angle);

  // |angle| <= pi / 4
  const V square = -(angle * angle);
  const V sine = mul_add(angle * square, taylor < 3, 2, sizeof(T) == 4 ? 4 : 8 > (square), angle);
  const V cosine = taylor < 0, 2, sizeof(T) == 4 ? 6 : 9 > (square);

  const Integers<T> quadrant = as_integers(shifted) + Integers<T>(turns);
  const V value = select(lacks_bit<T>(quadrant, 1), sine, cosine);
  return select(lacks_bit<T>(quadrant, 2), value, -value);
}

template <class T>
HWY_INLINE Value<T> sin(Value<T> x) {
  const Value<T> sign = hn::CopySign(Value<T>(1).raw, x.raw);
  return with_library_lanes<T, functors::scalar::sin<T>>(
      abs(x) <= Value<T>(largest_reduced_angle<T>), turned_sine(abs(x), 0) * sign, x);
}

template <class T>
HWY_INLINE Value<T> cos(Value<T> x) {
  return with_library_lanes<T, functors::scalar::cos<T>>(
      abs(x) <= Value<T>(largest_reduced_angle<T>), turned_sine(abs(x), 1), x);
}

HWY_INLINE F32 atan2(F32 y, F32 x) {
  const Mask<float> is_steep = abs(y) > abs(x);
  const F32 slope = select(is_steep, abs(x), abs(y)) / select(is_steep, abs(y), abs(x));
  // A minimax fit from 0 to 1, for the relative error.
  const F32 square = slope * slope;
  const F32 curve = polynomial(square, -0.33332393F, 0.19974229F, -0.14041407F, 0.09968682F,
                               -0.06020597F, 0.024736002F, -0.004823059F);
  F32 angle = mul_add(slope * square, curve, slope);
  angle = select(is_steep, F32(std::numbers::pi / 2) - angle, angle);
  // Where x is -0, the angle is a right one or has no slope.
  angle = select(x < F32(0), F32(std::numbers::pi) - angle, angle);
  // Two zeros and two infinities have no slope.
  return with_library_lanes<float, functors::scalar::atan2<float>>(slope == slope,
                                                                   with_sign_of(angle, y), y, x);
}

HWY_INLINE F64 atan2(F64 y, F64 x) {
  return lane_by_lane<double, functors::scalar::atan2<double>>(y, x);
}

HWY_INLINE F32 acos(F32 x) {
  // A minimax fit of acos(x) / sqrt(1 - x) from 0 to 1, for the relative error.
  const F32 angle = sqrt(F32(1) - abs(x)) * polynomial(abs(x), 1.5707963F, -0.2145933F, 0.08888696F,
                                                       -0.049600933F, 0.029202089F, -0.01454505F,
                                                       0.0047799926F, -0.00071237603F);
  return select(x < F32(0), F32(std::numbers::pi) - angle, angle);
}

HWY_INLINE Scalar<double> library_acos(Scalar<double> x) {
  return Scalar<double>(std::acos(x.raw));
}

HWY_INLINE F64 acos(F64 x) { return lane_by_lane<double, library_acos>(x); }

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
