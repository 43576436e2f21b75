#include "lowerings.hpp"

#include <ATen/OpMathType.h>
#include <ATen/native/TypeProperties.h>
#include <c10/core/DefaultDtype.h>

#include "errors.hpp"
#include "recording.hpp"

namespace opdock::pytorch {
namespace {

using at::ScalarType;

bool is_floating(ScalarType type) { return c10::isFloatingType(type); }

ScalarType to_floating(ScalarType type) {
  return c10::isIntegralType(type, /*includeBool=*/true) ? c10::get_default_dtype_as_scalartype()
                                                         : type;
}

ScalarType only_floating(ScalarType type) {
  decline_unless(is_floating(type), "it is lowered only for floats");
  return type;
}

/// The dtype of tensors that PyTorch does not promote.
ScalarType shared_type(const AtenCall& aten, std::initializer_list<size_t> positions) {
  const ScalarType type = aten.tensor(*positions.begin()).scalar_type();
  for (const size_t position : positions)
    decline_unless(aten.tensor(position).scalar_type() == type, "the dtypes differ");
  return type;
}

/// An operand of several steps, which PyTorch rounds only once.
Argument wide(AtenCall& aten, size_t position, ScalarType type) {
  const Argument operand = aten.operand(position, type);
  return operand.tensor ? converted(operand.tensor, dtype_for(at::toOpMathType(type))) : operand;
}

Tensor wide_tensor(AtenCall& aten, size_t position, ScalarType type) {
  Tensor tensor = wide(aten, position, type).tensor;
  decline_unless(static_cast<bool>(tensor), "an operand is a number");
  return tensor;
}

/// An operand that PyTorch rounds to halves even if it is a number, which opdock would keep in f32.
Argument rounded(AtenCall& aten, size_t position, ScalarType type) {
  const Argument operand = aten.operand(position, type);
  if (operand.tensor || !c10::isReducedFloatingType(type)) return operand;
  const auto number = static_cast<float>(operand.boxed.as.real);
  return type == at::kHalf ? float{at::Half(number)} : float{at::BFloat16(number)};
}

// Elementwise operators.

Tensor unary(AtenCall& aten, Operator op) {
  const ScalarType type = shared_type(aten, {0});
  return aten.finish(type, op, {aten.value(0)});
}

Tensor unary_of_floats(AtenCall& aten, Operator op) {
  return aten.finish(only_floating(shared_type(aten, {0})), op, {aten.value(0)});
}

Tensor unary_to_float(AtenCall& aten, Operator op) {
  const ScalarType type = to_floating(shared_type(aten, {0}));
  return aten.finish(type, op, {aten.operand(0, type)});
}

Tensor predicate(AtenCall& aten, Operator op) {
  return aten.finish(at::kBool, op, {aten.value(0)});
}

Tensor rounding(AtenCall& aten, Operator op) {
  const ScalarType type = shared_type(aten, {0});
  return c10::isIntegralType(type, /*includeBool=*/false) ? aten.value(0)
                                                          : unary_of_floats(aten, op);
}

Tensor reciprocal(AtenCall& aten, Operator div) {
  const ScalarType type = to_floating(shared_type(aten, {0}));
  return aten.finish(type, div, {1.0, aten.operand(0, type)});
}

Tensor reciprocal_root(AtenCall& aten, Operator div) {
  const ScalarType type = to_floating(shared_type(aten, {0}));
  return aten.finish(type, div, {1.0, call<"sqrt">(wide(aten, 0, type))});
}

Tensor gelu(AtenCall& aten, Operator op) {
  return aten.finish(only_floating(shared_type(aten, {0})), op,
                     {aten.value(0), aten[1].toStringRef().c_str()});
}

Tensor binary_in(ScalarType type, AtenCall& aten, Operator op) {
  return aten.finish(type, op, {aten.operand(0, type), aten.operand(1, type)});
}

Tensor binary(AtenCall& aten, Operator op) { return binary_in(aten.common_type({0, 1}), aten, op); }

Tensor binary_to_float(AtenCall& aten, Operator op) {
  return binary_in(to_floating(aten.common_type({0, 1})), aten, op);
}

/// PyTorch multiplies or divides halves by one element as by a number: it keeps that in f32.
Tensor scaling_in(ScalarType type, AtenCall& aten, Operator op) {
  if (!c10::isReducedFloatingType(type) || aten.number(1) || aten.tensor(1).scalar_type() == type ||
      aten.tensor(1).numel() != 1)
    return binary_in(type, aten, op);
  return aten.finish(type, op, {wide(aten, 0, type), aten.operand(1, at::kFloat)});
}

Tensor multiplication(AtenCall& aten, Operator mul) {
  return scaling_in(aten.common_type({0, 1}), aten, mul);
}

Tensor division(AtenCall& aten, Operator div) {
  return scaling_in(to_floating(aten.common_type({0, 1})), aten, div);
}

Tensor logical(AtenCall& aten, Operator op) { return binary_in(at::kBool, aten, op); }

Tensor modulo(AtenCall& aten, Operator op) {
  const ScalarType type = aten.common_type({0, 1});
  const std::optional<at::Scalar> divisor = aten.number(1);
  // The tier in Python looks for zeros in a tensor.
  decline_unless(is_floating(type) || (divisor && !divisor->equal(0)), "it may divide by zero");
  return aten.finish(type, op, {rounded(aten, 0, type), rounded(aten, 1, type)});
}

template <Name for_bools>
Tensor bitwise(AtenCall& aten, Operator op) {
  const ScalarType type = aten.common_type({0, 1});
  return binary_in(type, aten, type == at::kBool ? operator_named<for_bools>() : op);
}

Tensor comparison(AtenCall& aten, Operator op) {
  const ScalarType type = aten.common_type({0, 1});
  return aten.finish(at::kBool, op, {rounded(aten, 0, type), rounded(aten, 1, type)});
}

/// op(self, alpha * other)
Tensor scaled_sum(AtenCall& aten, Operator op) {
  const ScalarType type = aten.common_type({0, 1});
  const at::Scalar alpha = aten[2].toScalar();
  decline_unless(!alpha.isBoolean() && (is_floating(type) || alpha.isIntegral(false)),
                 "alpha is of another category");
  if (alpha.equal(1)) return binary_in(type, aten, op);
  decline_unless(type != at::kBool, "it scales bools");
  const Argument other = wide(aten, 1, type);
  const Argument factor = aten.operand(2, type);
  decline_unless(other.tensor || is_floating(type), "the product of two numbers may overflow");
  const Argument scaled = other.tensor ? Argument(call<"mul">(other, factor))
                                       : Argument(other.boxed.as.real * factor.boxed.as.real);
  return aten.finish(type, op, {wide(aten, 0, type), scaled});
}

Tensor difference(AtenCall& aten, Operator sub) {
  decline_unless(aten.common_type({0}) != at::kBool && aten.common_type({1}) != at::kBool,
                 "it subtracts bools");
  return scaled_sum(aten, sub);
}

Tensor power(AtenCall& aten, Operator pow) {
  const ScalarType type = aten.common_type({0, 1});
  const auto in_general = [&] {
    return aten.finish(type, pow, {rounded(aten, 0, type), rounded(aten, 1, type)});
  };
  if (!aten[1].isScalar()) return in_general();
  const at::Scalar exponent = aten[1].toScalar();
  const Argument base = aten.operand(0, type);
  if (!is_floating(type)) {
    decline_unless(exponent.toLong() >= 0, "an integer has a negative exponent");
    return in_general();
  }
  if (exponent.equal(1)) return aten.finish<"copy">(type, base);
  if (exponent.equal(2)) return aten.finish<"mul">(type, base, base);
  if (exponent.equal(0.5)) return aten.finish<"sqrt">(type, base);
  if (exponent.equal(-0.5)) return reciprocal_root(aten, operator_named<"div">());
  if (!exponent.equal(3)) return in_general();
  const Argument factor = wide(aten, 0, type);
  return aten.finish<"mul">(type, call<"mul">(factor, factor), factor);
}

Tensor choice(AtenCall& aten, Operator where) {
  decline_unless(shared_type(aten, {0}) == at::kBool, "the condition is not of bools");
  const ScalarType type = aten.common_type({1, 2});
  return aten.finish(type, where, {aten.value(0), aten.operand(1, type), aten.operand(2, type)});
}

Tensor masked_fill(AtenCall& aten, Operator where) {
  const ScalarType type = shared_type(aten, {0});
  decline_unless(shared_type(aten, {1}) == at::kBool, "the mask is not of bools");
  decline_unless(!aten[2].isTensor() || aten.tensor(2).dim() == 0, "the value has axes");
  return aten.finish(type, where, {aten.value(1), aten.operand(2, type), aten.value(0)});
}

Tensor clamp(AtenCall& aten, Operator minimum) {
  const ScalarType type = aten.common_type({0, 1, 2});
  decline_unless(type != at::kBool && !(aten[1].isNone() && aten[2].isNone()), "it has no bounds");
  const Argument x = aten.operand(0, type);
  const Argument low = aten.operand(1, type);
  if (aten[2].isNone()) return aten.finish<"maximum">(type, x, low);
  return aten.finish(
      type, minimum,
      {aten[1].isNone() ? x : Argument(call<"maximum">(x, low)), aten.operand(2, type)});
}

/// self + step(value * tensor1, tensor2), as optimizers use it. An eager call makes one pass over
/// memory. A plan gets the single steps, which its device can fuse with their neighbours.
template <Name step>
Tensor add_scaled_result(AtenCall& aten, Operator op) {
  const ScalarType type = only_floating(aten.common_type({0, 1, 2}));
  const Argument self = wide(aten, 0, type);
  const Tensor first = wide_tensor(aten, 1, type);
  const Argument second = wide(aten, 2, type);
  const Argument value = aten.operand(3, type);
  if (!is_recording()) return aten.finish(type, op, {self, first, second, value});
  return aten.finish<"add">(type, self, call<step>(call<"mul">(first, value), second));
}

Tensor interpolation(AtenCall& aten, Operator lerp) {
  const ScalarType type = only_floating(shared_type(aten, {0, 1}));
  Tensor start = wide_tensor(aten, 0, type);
  Tensor end = wide_tensor(aten, 1, type);
  double weight = aten.operand(2, type).boxed.as.real;
  // From the nearer end, so that a weight of 1 gives that end exactly.
  if (std::abs(weight) >= 0.5) {
    std::swap(start, end);
    weight = 1 - weight;
  }
  if (!is_recording()) return aten.finish(type, lerp, {start, end, weight});
  return aten.finish<"add">(type, start, call<"mul">(call<"sub">(end, start), weight));
}

Tensor threshold_backward(AtenCall& aten, Operator where) {
  const ScalarType type = only_floating(shared_type(aten, {0, 1}));
  const Tensor is_cut = call<"less_equal">(aten.value(1), aten.operand(2, type));
  return aten.finish(type, where, {is_cut, 0.0, aten.value(0)});
}

Tensor filled(AtenCall& aten, Operator copy, const Argument& number) {
  const at::Tensor& self = aten.tensor(0);
  const Tensor one =
      detail::from_values(number.boxed, {}, dtype_for(self.scalar_type()), aten.device());
  const Tensor all = expanded(one, ints(self.sizes()));
  // A plan keeps the one element, and spells it out only if it has to.
  return is_recording() ? all : aten.finish(self.scalar_type(), copy, {all});
}

Tensor fill(AtenCall& aten, Operator copy) {
  return filled(aten, copy, aten.operand(1, shared_type(aten, {0})));
}

Tensor fill_zeros(AtenCall& aten, Operator copy) { return filled(aten, copy, 0); }

// Products.

/// Checks the ranks and batches that opdock would broadcast.
void check_factors(const AtenCall& aten, size_t first, int64_t rank) {
  const at::Tensor& a = aten.tensor(first);
  const at::Tensor& b = aten.tensor(first + 1);
  decline_unless(a.dim() == rank && b.dim() == rank && (rank == 2 || a.size(0) == b.size(0)),
                 "the factors do not fit");
}

template <int64_t rank>
Tensor product(AtenCall& aten, Operator matmul) {
  check_factors(aten, 0, rank);
  return aten.finish(shared_type(aten, {0, 1}), matmul, {aten.value(0), aten.value(1)});
}

/// beta * self + alpha * product
template <int64_t rank>
Tensor scaled_product(AtenCall& aten, Operator gemm) {
  check_factors(aten, 1, rank);
  const ScalarType type = only_floating(shared_type(aten, {0, 1, 2}));
  // With an alpha of 0, BLAS does not read the factors, so a NaN in them has no effect. PyTorch
  // multiplies halves without BLAS.
  const bool skips_product = aten[4].toScalar().equal(0) && !c10::isReducedFloatingType(type) &&
                             aten.tensor(1).size(-1) == aten.tensor(2).size(-2);
  const auto factor = [&](size_t position, size_t summed_axis) {
    if (!skips_product) return aten.value(position);
    at::DimVector shape(aten.tensor(position).sizes());
    shape[summed_axis] = 0;
    return empty(ints(shape), dtype_for(type), aten.device());
  };
  return aten.finish(type, gemm,
                     {factor(1, rank - 1), factor(2, rank - 2), aten.value(0),
                      aten.operand(4, type), aten.operand(3, type)});
}

// Operators along axes.

/// PyTorch lets a tensor without axes be reduced along 0 or -1.
at::DimVector axes_at(const AtenCall& aten, size_t position) {
  at::DimVector axes = aten[position].isNone() ? at::DimVector() : aten[position].toDimVector();
  if (aten.tensor(0).dim() == 0 && axes.size() == 1 && (axes[0] == 0 || axes[0] == -1)) return {};
  return axes;
}

Tensor extreme(AtenCall& aten, Operator op) {
  return aten.finish(shared_type(aten, {0}), op,
                     {aten.value(0), ints(axes_at(aten, 1)), aten[2].toBool()});
}

Tensor total(AtenCall& aten, Operator sum) {
  const ScalarType given = shared_type(aten, {0});
  const bool is_integral = c10::isIntegralType(given, /*includeBool=*/true);
  const ScalarType type =
      aten[3].toOptional<ScalarType>().value_or(is_integral ? at::kLong : given);
  const at::DimVector axes = axes_at(aten, 1);
  const std::array<Argument, 3> arguments{aten.operand(0, type), ints(axes), aten[2].toBool()};
  // opdock adds all integers in 64 bits, which wraps to the same.
  return is_floating(type) ? aten.finish(type, sum, List<Argument>(arguments))
                           : converted(run(sum, List<Argument>(arguments)), dtype_for(type));
}

Tensor average(AtenCall& aten, Operator mean) {
  only_floating(aten[3].toOptional<ScalarType>().value_or(shared_type(aten, {0})));
  return total(aten, mean);
}

Tensor normalized_lanes(AtenCall& aten, Operator op) {
  const ScalarType type = aten[2].toBool() ? at::kFloat : only_floating(shared_type(aten, {0}));
  const Argument x = aten.operand(0, type);
  if (aten.tensor(0).dim() > 0) return aten.finish(type, op, {x, aten[1].toInt()});
  return reshaped(run(op, {reshaped(x.tensor, {1}), aten[1].toInt()}), {});
}

Tensor concatenation(AtenCall& aten, Operator concat) {
  const std::vector<at::Tensor> tensors = aten[0].toTensorVector();
  const ScalarType type = at::native::result_type(at::TensorList(tensors));
  std::vector<Tensor> parts;
  for (const at::Tensor& tensor : tensors) {
    // PyTorch lets an empty vector stand beside tensors of any shape.
    if (tensor.dim() != 1 || tensor.numel() != 0)
      parts.push_back(converted(aten.value(tensor), dtype_for(type)));
  }
  if (parts.empty()) return empty({0}, dtype_for(type), aten.device());
  return aten.finish(type, concat, {Inputs(parts), aten[1].toInt()});
}

constexpr TableRow rows[] = {
    {"neg", unary, "neg"},
    {"abs", unary, "abs"},
    {"relu", unary, "relu"},
    {"silu", unary_of_floats, "silu"},
    {"hardswish", unary_of_floats, "hard_swish"},
    {"gelu", gelu, "gelu"},
    {"exp", unary_to_float, "exp"},
    {"expm1", unary_to_float, "expm1"},
    {"log", unary_to_float, "log"},
    {"log1p", unary_to_float, "log1p"},
    {"sqrt", unary_to_float, "sqrt"},
    {"erf", unary_to_float, "erf"},
    {"sigmoid", unary_to_float, "sigmoid"},
    {"sin", unary_to_float, "sin"},
    {"cos", unary_to_float, "cos"},
    {"tan", unary_to_float, "tan"},
    {"asin", unary_to_float, "asin"},
    {"acos", unary_to_float, "acos"},
    {"sinh", unary_to_float, "sinh"},
    {"cosh", unary_to_float, "cosh"},
    {"tanh", unary_to_float, "tanh"},
    {"asinh", unary_to_float, "asinh"},
    {"acosh", unary_to_float, "acosh"},
    {"atanh", unary_to_float, "atanh"},
    {"reciprocal", reciprocal, "div"},
    {"rsqrt", reciprocal_root, "div"},
    {"floor", rounding, "floor"},
    {"ceil", rounding, "ceil"},
    {"round", rounding, "round"},
    {"isnan", predicate, "is_nan"},
    {"logical_not", predicate, "logical_not"},

    {"add.Tensor add.Scalar", scaled_sum, "add"},
    {"sub.Tensor sub.Scalar", difference, "sub"},
    {"mul.Tensor mul.Scalar", multiplication, "mul"},
    {"div.Tensor div.Scalar", division, "div"},
    {"atan2", binary_to_float, "atan2"},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", power, "pow"},
    {"fmod.Tensor fmod.Scalar", modulo, "trunc_mod"},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", modulo, "floor_mod"},
    {"maximum clamp_min clamp_min.Tensor", binary, "maximum"},
    {"minimum clamp_max clamp_max.Tensor", binary, "minimum"},
    {"clamp clamp.Tensor", clamp, "minimum"},
    {"bitwise_and.Tensor", bitwise<"logical_and">, "bitwise_and"},
    {"bitwise_or.Tensor", bitwise<"logical_or">, "bitwise_or"},
    {"bitwise_xor.Tensor", bitwise<"not_equal">, "bitwise_xor"},
    {"bitwise_left_shift.Tensor __lshift__.Tensor __lshift__.Scalar", binary, "shift_left"},
    {"bitwise_right_shift.Tensor __rshift__.Tensor __rshift__.Scalar", binary, "shift_right"},
    {"logical_and", logical, "logical_and"},
    {"logical_or", logical, "logical_or"},
    {"logical_xor", logical, "not_equal"},
    {"eq.Tensor eq.Scalar", comparison, "equal"},
    {"ne.Tensor ne.Scalar", comparison, "not_equal"},
    {"lt.Tensor lt.Scalar", comparison, "less"},
    {"le.Tensor le.Scalar", comparison, "less_equal"},
    {"gt.Tensor gt.Scalar", comparison, "greater"},
    {"ge.Tensor ge.Scalar", comparison, "greater_equal"},

    {"where.self", choice, "where"},
    {"masked_fill.Scalar masked_fill.Tensor", masked_fill, "where"},
    {"threshold_backward", threshold_backward, "where"},
    {"addcmul", add_scaled_result<"mul">, "addcmul"},
    {"addcdiv", add_scaled_result<"div">, "addcdiv"},
    {"lerp.Scalar", interpolation, "lerp"},
    {"fill_.Scalar", fill, "copy"},
    {"zero_", fill_zeros, "copy"},

    {"mm", product<2>, "matmul"},
    {"bmm", product<3>, "matmul"},
    {"addmm", scaled_product<2>, "gemm"},
    {"baddbmm", scaled_product<3>, "gemm"},
    {"sum.dim_IntList", total, "sum"},
    {"mean.dim", average, "mean"},
    {"amax", extreme, "max"},
    {"amin", extreme, "min"},
    {"_softmax", normalized_lanes, "softmax"},
    {"_log_softmax", normalized_lanes, "log_softmax"},
    {"cat", concatenation, "concat"},
};

}  // namespace

std::span<const TableRow> lowering_table() { return rows; }

}  // namespace opdock::pytorch
