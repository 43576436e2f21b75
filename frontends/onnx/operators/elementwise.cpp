// Operators that map or combine elements at equal positions.
#include <fmt/core.h>

#include "operators/choice.hpp"
#include "operators/conversion.hpp"
#include "operators/narrow_numbers.hpp"

namespace opdock::onnx {
namespace {

template <auto apply>
Results unary(const NodeCall& call) {
  const Tensor& x = call.input(0);
  Tensor y = apply(x);
  if (y.dtype() != x.dtype() && y.dtype() != DType::boolean)
    reject(fmt::format("the input must be of floats, but is {}", name_of(x.dtype())));
  return {y};
}

/// Opset 6 can align the second input at `axis` of the first, instead of at its end.
Tensor second_operand(const NodeCall& call) {
  const Tensor& b = call.input(1);
  if (!call.flag("broadcast") || !call.has("axis") || b.element_count() == 1) return b;
  const int64_t rank = call.input(0).rank();
  return padded_to_rank(b, rank - static_cast<int64_t>(axis_index(call.integer("axis"), rank)));
}

template <auto apply>
Results binary(const NodeCall& call) {
  require_one_dtype(call.input(0), call.input(1));
  return {apply(call.input(0), second_operand(call))};
}

template <auto apply>
Results variadic(const NodeCall& call) {
  Tensor result = call.input(0);
  for (const Tensor& next : std::span(call.inputs()).subspan(1)) {
    require_one_dtype(result, next);
    result = apply(result, next);
  }
  return {result};
}

Results average(const NodeCall& call) {
  Tensor total;
  for (const Tensor& next : call.inputs()) {
    require_one_dtype(call.input(0), next);
    total = total ? total + widened_if_half(next) : widened_if_half(next);
  }
  return {as_dtype(total / call.inputs().size(), call.input(0).dtype())};
}

Tensor divide(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? div(a, b) : trunc_div(a, b);
}

Tensor reciprocal(const Tensor& x) { return 1 / x; }

Tensor arctangent(const Tensor& x) { return atan2(x, 1); }

Tensor complement(const Tensor& x) {
  if (!is_integer(x.dtype()))
    reject(fmt::format("the input must be of integers, but is {}", name_of(x.dtype())));
  return is_unsigned_integer(x.dtype()) ? -x - 1 : -1 - x;
}

Results modulo(const NodeCall& call) {
  if (call.flag("fmod")) return binary<trunc_mod>(call);
  const Tensor rest = binary<floor_mod>(call)[0];
  if (!is_float(rest.dtype())) return {rest};
  // Ours leaves the sign of a zero open, and the standard asks for the divisor's.
  const Tensor zero = where(less(call.input(1), 0), call.scalar(-0.0, rest.dtype()), 0);
  return {where(equal(rest, 0), zero, rest)};
}

void check_bit_shift(const Attributes& attributes) {
  const std::string direction = attributes.text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT")
    reject(fmt::format("direction must be LEFT or RIGHT, not '{}'", direction));
}

Results bit_shift(const NodeCall& call) {
  return call.text("direction", "") == "LEFT" ? binary<shift_left>(call)
                                              : binary<shift_right>(call);
}

/// Input 0, as f32 if it holds the codes of narrow floats.
Tensor floats_to_classify(const NodeCall& call) {
  const NarrowType* narrow = call.node().narrow_input(0);
  return narrow != nullptr ? from_narrow(call.input(0), narrow, DType::f32, call.host())
                           : call.input(0);
}

Results is_nan_node(const NodeCall& call) { return {is_nan(floats_to_classify(call))}; }

Results is_infinite(const NodeCall& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Tensor x = floats_to_classify(call);
  const bool finds_negative = call.flag("detect_negative", true);
  if (call.flag("detect_positive", true)) return {equal(finds_negative ? abs(x) : x, infinity)};
  return {finds_negative ? equal(x, -infinity) : expand(call.scalar(0, DType::boolean), x.shape())};
}

/// ONNX allows integers here, and gives integers back.
Tensor error_function(const Tensor& x) { return as_dtype(erf(x), x.dtype()); }

/// A float cannot hold every integer, and a rounded exponent may turn from odd to even. So a large
/// one is cut into two parts that a float does hold. They have one sign, so their powers lie on the
/// same side of 1, and neither overflows unless the result does.
Tensor float_to_integer_power(const Tensor& base, const Tensor& exponent) {
  constexpr int64_t exact = int64_t{1} << 24;
  const auto raised_to = [&](const Tensor& part) { return pow(base, cast(part, base.dtype())); };
  if (size_of(exponent.dtype()) <= 2 || is_known_within(exponent, exact))
    return raised_to(exponent);
  const Tensor low = trunc_mod(exponent, exact);
  return raised_to(exponent - low) * raised_to(low);
}

/// Integers pass through floats only where the exponent has a fraction, or is so large that only 0,
/// 1 and -1 have a power.
Tensor integer_to_float_power(const Tensor& base, const Tensor& exponent) {
  const Tensor real = as_dtype(exponent, DType::f64);
  const Tensor is_whole = logical_and(equal(floor(real), real), less(abs(real), 0x1p31));
  const Tensor whole_power = pow(as_dtype(base, DType::i64), cast(real, DType::i64));
  return where(is_whole, as_dtype(whole_power, base.dtype()),
               cast(pow(cast(base, DType::f64), real), base.dtype()));
}

/// A dtype that serves both a base and an exponent, if both are floats or both are integers.
DType power_dtype(DType base, DType exponent) {
  if (base == exponent) return base;
  if (!is_float(base)) return DType::i64;
  return base == DType::f64 || exponent == DType::f64 ? DType::f64 : DType::f32;
}

Results power(const NodeCall& call) {
  const Tensor& base = call.input(0);
  const Tensor exponent = second_operand(call);
  if (is_float(base.dtype()) && !is_float(exponent.dtype()))
    return {as_dtype(float_to_integer_power(widened_if_half(base), exponent), base.dtype())};
  if (!is_float(base.dtype()) && is_float(exponent.dtype()))
    return {integer_to_float_power(base, exponent)};
  const DType wide = power_dtype(base.dtype(), exponent.dtype());
  return {as_dtype(pow(as_dtype(base, wide), as_dtype(exponent, wide)), base.dtype())};
}

Results choose(const NodeCall& call) {
  require_one_dtype(call.input(1), call.input(2));
  return {where(call.input(0), call.input(1), call.input(2))};
}

Results clip_by_attributes(const NodeCall& call) {
  constexpr float largest = std::numeric_limits<float>::max();
  return {minimum(maximum(call.input(0), call.real("min", -largest)), call.real("max", largest))};
}

Results clip(const NodeCall& call) {
  Tensor x = call.input(0);
  const auto bound = [&](size_t index) {
    require_one_dtype(x, call.input(index));
    return reshape(call.input(index), {});
  };
  if (call.input(1)) x = maximum(x, bound(1));
  if (call.input(2)) x = minimum(x, bound(2));
  return {x};
}

GeluApproximation gelu_approximation(const Attributes& attributes) {
  return choice_of(attributes, "approximate", GeluApproximation::none, {"none", "tanh"});
}

void check_gelu(const Attributes& attributes) { gelu_approximation(attributes); }

Results gelu_node(const NodeCall& call) { return {gelu(call.input(0), gelu_approximation(call))}; }

/// The activation of input 0 times input 1, which is rounded to a half only once.
template <class Activate>
Results gated_unit(const NodeCall& call, const Activate& activate) {
  const Tensor& gate = call.input(0);
  const Tensor& value = call.input(1);
  require_one_dtype(gate, value);
  if (gate.shape() != value.shape()) {
    reject(fmt::format("the inputs must have one shape, but have {} and {}",
                       to_string(gate.shape()), to_string(value.shape())));
  }
  return {as_dtype(activate(widened_if_half(gate)) * widened_if_half(value), gate.dtype())};
}

Results geglu_node(const NodeCall& call) {
  return gated_unit(call, [&](const Tensor& x) { return gelu(x, gelu_approximation(call)); });
}

Results swiglu_node(const NodeCall& call) {
  return gated_unit(call, [&](const Tensor& x) { return translate_as("Swish", call, {x})[0]; });
}

Results hard_sigmoid_node(const NodeCall& call) {
  return {hard_sigmoid(call.input(0), call.real("alpha", 0.2F), call.real("beta", 0.5F))};
}

/// Nothing is dropped in inference or at a ratio of 0, so the mask is all ones.
Results dropout_with_mask(const NodeCall& call, DType mask) {
  return {call.input(0), expand(call.scalar(1, mask), call.input(0).shape())};
}

void check_is_test(const Attributes& attributes) {
  if (!attributes.flag("is_test") && attributes.real("ratio", 0.5F) != 0)
    unsupported("training (is_test = 0) with a ratio other than 0");
}

Results dropout_with_float_mask(const NodeCall& call) {
  return dropout_with_mask(call, call.input(0).dtype());
}

Results dropout(const NodeCall& call) {
  const Tensor& ratio = call.input(1);
  if (call.input(2) && call.input(2).item<bool>() &&
      (!ratio || cast(ratio, DType::boolean).item<bool>()))
    unsupported("training (training_mode = true) with a ratio other than 0");
  return dropout_with_mask(call, DType::boolean);
}

}  // namespace

Translations elementwise_translations() {
  using enum Use;
  constexpr std::string_view alignment = "broadcast axis";
  static constexpr Translation table[] = {
      {"Abs", 6, unary<abs>, {data}},
      {"Acos", 7, unary<acos>, {data}},
      {"Acosh", 9, unary<acosh>, {data}},
      {"Add", 6, binary<add>, {data, data}, alignment},
      {"Add", 7, binary<add>, {data, data}},
      {"And", 6, binary<logical_and>, {data, data}, alignment},
      {"And", 7, binary<logical_and>, {data, data}},
      {"Asin", 7, unary<asin>, {data}},
      {"Asinh", 9, unary<asinh>, {data}},
      {"Atan", 7, unary<arctangent>, {data}},
      {"Atanh", 9, unary<atanh>, {data}},
      {"BitShift", 11, bit_shift, {data, data}, "direction", check_bit_shift},
      {"BitwiseAnd", 18, binary<bitwise_and>, {data, data}},
      {"BitwiseNot", 18, unary<complement>, {data}},
      {"BitwiseOr", 18, binary<bitwise_or>, {data, data}},
      {"BitwiseXor", 18, binary<bitwise_xor>, {data, data}},
      {"Ceil", 6, unary<ceil>, {data}},
      {"Clip", 6, clip_by_attributes, {data}, "min max"},
      {"Clip", 11, clip, {data, optional_data, optional_data}},
      {"Cos", 7, unary<cos>, {data}},
      {"Cosh", 9, unary<cosh>, {data}},
      {"Div", 6, binary<divide>, {data, data}, alignment},
      {"Div", 7, binary<divide>, {data, data}},
      {"Dropout", 6, dropout_with_float_mask, {data}, "is_test ratio", check_is_test, 2},
      {"Dropout", 7, dropout_with_float_mask, {data}, "ratio", nullptr, 2},
      {"Dropout", 10, dropout, {data}, "ratio", nullptr, 2},
      {"Dropout", 12, dropout, {data, optional_known, optional_known}, "seed", nullptr, 2},
      {"Equal", 6, binary<equal>, {data, data}, alignment},
      {"Equal", 7, binary<equal>, {data, data}},
      {"Erf", 9, unary<error_function>, {data}},
      {"Exp", 6, unary<exp>, {data}},
      {"Expm1", 29, unary<expm1>, {data}},
      {"Floor", 6, unary<floor>, {data}},
      {"GeGLU", 29, geglu_node, {data, data}, "approximate", check_gelu},
      {"Gelu", 20, gelu_node, {data}, "approximate", check_gelu},
      {"Greater", 6, binary<greater>, {data, data}, alignment},
      {"Greater", 7, binary<greater>, {data, data}},
      {"GreaterOrEqual", 12, binary<greater_equal>, {data, data}},
      {"HardSigmoid", 6, hard_sigmoid_node, {data}, "alpha beta"},
      {"HardSwish", 14, unary<hard_swish>, {data}},
      {"IsInf", 10, is_infinite, {data}, "detect_negative detect_positive"},
      {"IsNaN", 9, is_nan_node, {data}},
      {"Less", 6, binary<less>, {data, data}, alignment},
      {"Less", 7, binary<less>, {data, data}},
      {"LessOrEqual", 12, binary<less_equal>, {data, data}},
      {"Log", 6, unary<log>, {data}},
      {"Log1p", 29, unary<log1p>, {data}},
      {"Max", 6, variadic<maximum>, {variadic_data}},
      {"Mean", 6, average, {variadic_data}},
      {"Min", 6, variadic<minimum>, {variadic_data}},
      {"Mod", 10, modulo, {data, data}, "fmod"},
      {"Mul", 6, binary<mul>, {data, data}, alignment},
      {"Mul", 7, binary<mul>, {data, data}},
      {"Neg", 6, unary<neg>, {data}},
      {"Not", 6, unary<logical_not>, {data}},
      {"Or", 6, binary<logical_or>, {data, data}, alignment},
      {"Or", 7, binary<logical_or>, {data, data}},
      {"Pow", 6, power, {data, data}, alignment},
      {"Pow", 7, power, {data, data}},
      {"Reciprocal", 6, unary<reciprocal>, {data}},
      {"Relu", 6, unary<relu>, {data}},
      {"Round", 11, unary<round>, {data}},
      {"Sigmoid", 6, unary<sigmoid>, {data}},
      {"Sign", 9, unary<sign>, {data}},
      {"Sin", 7, unary<sin>, {data}},
      {"Sinh", 9, unary<sinh>, {data}},
      {"Softplus", 6, unary<softplus>, {data}},
      {"Sqrt", 6, unary<sqrt>, {data}},
      {"Sub", 6, binary<sub>, {data, data}, alignment},
      {"Sub", 7, binary<sub>, {data, data}},
      {"Sum", 6, variadic<add>, {variadic_data}},
      {"SwiGLU", 28, swiglu_node, {data, data}, "alpha"},
      {"Tan", 7, unary<tan>, {data}},
      {"Tanh", 6, unary<tanh>, {data}},
      {"Where", 9, choose, {data, data, data}},
      {"Xor", 6, binary<not_equal>, {data, data}, alignment},
      {"Xor", 7, binary<not_equal>, {data, data}},
  };
  return table;
}

}  // namespace opdock::onnx
