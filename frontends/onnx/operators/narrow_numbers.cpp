#include "operators/narrow_numbers.hpp"

#include <cmath>
#include <limits>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

using NarrowKind = NarrowType::Kind;

int sign_bit_of(const NarrowType& type) { return 1 << (type.bits - 1); }

/// That of the largest finite value. The next stands for an overflow, if the type has one.
int largest_code_of(const NarrowType& type) {
  const int all_ones = sign_bit_of(type) - 1;
  if (type.kind == NarrowKind::ieee) return all_ones - (1 << type.mantissa_bits);
  return type.kind == NarrowKind::one_nan ? all_ones - 1 : all_ones;
}

float value_of_code(int code, const NarrowType& type) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  if (type.kind == NarrowKind::power_of_two)
    return code == type.highest() ? nan : std::ldexp(1.0F, code - type.exponent_bias);
  if (type.kind == NarrowKind::unsigned_zero && code == sign_bit_of(type)) return nan;
  if (code >= sign_bit_of(type)) return -value_of_code(code - sign_bit_of(type), type);
  if (code > largest_code_of(type)) {
    const bool is_infinite = type.kind == NarrowKind::ieee && code == largest_code_of(type) + 1;
    return is_infinite ? std::numeric_limits<float>::infinity() : nan;
  }
  const int one = 1 << type.mantissa_bits;
  const int exponent = code / one;
  return std::ldexp(static_cast<float>(code % one + (exponent != 0 ? one : 0)),
                    std::max(exponent, 1) - type.exponent_bias - type.mantissa_bits);
}

/// Floats of f32 or f64, taken apart as integers of their size. Working on the bits rounds once,
/// and alike on devices that flush denormals.
struct WideFloats {
  explicit WideFloats(const Tensor& x)
      : is_double(x.dtype() == DType::f64),
        one(int64_t{1} << (is_double ? 52 : 23)),
        bias(is_double ? 1023 : 127),
        infinity((2 * bias + 1) * one),
        values(as_dtype(x, is_double ? DType::f64 : DType::f32)),
        bits(bitcast(values, is_double ? DType::i64 : DType::i32)),
        magnitude(bitwise_and(bits, infinity + (one - 1))) {}

  Tensor is_nan() const { return greater(magnitude, infinity); }

  bool is_double;
  /// The lowest bit of the exponent.
  int64_t one;
  int64_t bias;
  int64_t infinity;
  Tensor values;
  Tensor bits;
  /// The bits without the sign.
  Tensor magnitude;
};

/// The code of the nearest magnitude, if the type's exponent had no upper bound.
Tensor unbounded_codes(const WideFloats& x, const NarrowType& type) {
  // A carry out of the mantissa raises the exponent, as it should.
  const int64_t step = x.one >> type.mantissa_bits;
  const Tensor rebiased = minimum(x.magnitude, x.infinity) - (x.bias - type.exponent_bias) * x.one;
  const Tensor is_odd = bitwise_and(trunc_div(rebiased, step), 1);
  const Tensor normal = trunc_div(rebiased + is_odd + (step / 2 - 1), step);
  // Denormals are evenly spaced, so their code is a count of steps.
  const double steps_in_one = std::ldexp(1.0, type.exponent_bias - 1 + type.mantissa_bits);
  const Tensor denormal = cast(round(abs(x.values) * steps_in_one), x.bits.dtype());
  return where(less(rebiased, x.one), denormal, normal);
}

Tensor float_codes(const WideFloats& x, const NarrowType& type, bool saturates) {
  const int sign = sign_bit_of(type);
  const bool has_nan = type.kind != NarrowKind::finite;
  Tensor codes =
      minimum(unbounded_codes(x, type), largest_code_of(type) + (has_nan && !saturates ? 1 : 0));
  // Of several NaNs, the quiet one.
  const int nan = largest_code_of(type) + 1 +
                  (type.kind == NarrowKind::ieee ? 1 << (type.mantissa_bits - 1) : 0);
  if (has_nan) codes = where(x.is_nan(), nan, codes);
  Tensor is_negative = less(x.bits, 0);
  if (type.kind == NarrowKind::unsigned_zero)
    is_negative = logical_and(is_negative, not_equal(codes, 0));
  codes = where(is_negative, bitwise_or(codes, sign), codes);
  return cast(has_nan ? codes : where(x.is_nan(), sign, codes), DType::u8);
}

Tensor exponent_codes(const WideFloats& x, const NarrowType& type, NarrowRounding rounding) {
  // The code goes where the exponent was. The least power is a denormal of f32, whose mantissa
  // starts one bit lower.
  Tensor rebiased = x.magnitude - (x.bias - type.exponent_bias) * x.one;
  if (!x.is_double)
    rebiased = where(less(rebiased, x.one), minimum(rebiased, x.one) * 2 - x.one, rebiased);
  const int nan = type.highest();
  const Tensor in_range = minimum(maximum(rebiased, 0), (nan - 1) * x.one);
  using enum NarrowRounding::Mode;
  const int64_t carry = rounding.mode == up ? x.one - 1 : rounding.mode == down ? 0 : x.one / 2;
  const Tensor has_no_code = rounding.saturates ? x.is_nan() : not_equal(rebiased, in_range);
  return cast(where(has_no_code, nan, trunc_div(in_range + carry, x.one)), DType::u8);
}

/// Integers wrap. The standard leaves floats beyond the range open, and its tests expect 0.
Tensor narrow_integers(const Tensor& x, const NarrowType& type) {
  if (is_float(x.dtype())) {
    const Tensor fits = logical_and(greater(x, type.lowest() - 1), less(x, type.highest() + 1));
    return where(fits, cast(x, type.dtype), 0);
  }
  const Tensor low_bits = bitwise_and(as_dtype(x, type.dtype), (1 << type.bits) - 1);
  if (type.dtype == DType::u8) return low_bits;
  return bitwise_xor(low_bits, sign_bit_of(type)) - sign_bit_of(type);
}

}  // namespace

Tensor from_narrow(const Tensor& x, const NarrowType* type, DType dtype, Device host) {
  if (type == nullptr || !type->is_float()) return as_dtype(x, dtype);
  std::vector<float> values(size_t{1} << type->bits);
  for (int code = 0; code <= type->highest(); ++code) values[code] = value_of_code(code, *type);
  return take(as_dtype(tensor(values, host), dtype), cast(x, DType::i64));
}

Tensor to_narrow(const Tensor& x, const NarrowType& type, NarrowRounding rounding) {
  if (!type.is_float()) return narrow_integers(x, type);
  const WideFloats wide(x);
  return type.kind == NarrowKind::power_of_two ? exponent_codes(wide, type, rounding)
                                               : float_codes(wide, type, rounding.saturates);
}

}  // namespace opdock::onnx
