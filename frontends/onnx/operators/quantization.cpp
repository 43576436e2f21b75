// Conversions to and from quantized tensors.
#include "operators/quantization.hpp"

#include <fmt/core.h>

#include <cmath>

#include "operators/narrow_numbers.hpp"

namespace opdock::onnx {

Tensor per_position(const Tensor& parameter, const Tensor& x, int64_t axis) {
  if (!parameter) return parameter;
  if (parameter.element_count() == 1) return reshape(parameter, {});
  const size_t index = axis_index(axis, x.rank());
  if (parameter.shape() != Ints{x.shape()[index]}) {
    reject(fmt::format(
        "a scale or zero point must be one value or a list for axis {} of {}, but is {}", axis,
        to_string(x.shape()), to_string(parameter.shape())));
  }
  return padded_to_rank(parameter, x.rank() - static_cast<int64_t>(index));
}

Tensor per_block(const Tensor& parameter, int64_t axis, int64_t block_size, int64_t extent,
                 Device host) {
  return take(parameter, trunc_div(iota(extent, DType::i64, host), block_size), axis);
}

DynamicQuantization quantize_dynamically(const Tensor& x, Device host) {
  const Tensor values = x.element_count() != 0 ? x : zeros({}, x.dtype(), host);
  const Tensor lowest = minimum(min(values), 0);
  const Tensor range = maximum(max(values), 0) - lowest;
  const Tensor scale = where(equal(range, 0), 1, range / 255);
  const Tensor zero = quantize(-lowest, scale, zeros({}, DType::u8, host));
  return {quantize(x, scale, zero), scale, zero};
}

namespace {

/// That of input 0, if its parameters are by blocks; 0 if not.
int64_t checked_block_size(const NodeCall& call) {
  const int64_t block = call.integer("block_size", 0);
  if (block == 0) return 0;
  const Ints shape = call.input(0).shape();
  const size_t axis = axis_index(call.integer("axis", 1), std::ssize(shape));
  std::vector<int64_t> blocked = shape.to_vector();
  blocked[axis] = shape[axis] / block + (shape[axis] % block != 0 ? 1 : 0);
  for (const size_t index : {1U, 2U}) {
    if (!call.input(index) || call.input(index).shape() == blocked) continue;
    reject(fmt::format("for blocks of {} along axis {} of {}, input {} must be {}, but is {}",
                       block, axis, to_string(shape), index, to_string(blocked),
                       to_string(call.input(index).shape())));
  }
  return block;
}

/// Input `index`, in f32 if it holds the codes of narrow floats.
Tensor decoded_input(const NodeCall& call, size_t index) {
  const NarrowType* narrow = call.node().narrow_input(index);
  if (narrow == nullptr || !narrow->is_float()) return call.input(index);
  return from_narrow(call.input(index), narrow, DType::f32, call.host());
}

/// Whole blocks get an axis of their own, as [blocks, block, inner]. Repeating their scales instead
/// would take memory, and would expand a weight before any product has seen it. Empty for any other
/// call.
std::vector<int64_t> shape_in_whole_blocks(const NodeCall& call) {
  const int64_t block = checked_block_size(call);
  if (block == 0) return {};
  const Ints shape = call.input(0).shape();
  const size_t axis = axis_index(call.integer("axis", 1), std::ssize(shape));
  if (shape[axis] % block != 0) return {};
  return {element_count(shape.first(axis + 1)) / block, block,
          element_count(shape.subspan(axis + 1))};
}

/// `compute(x)`, for x in the shape that suits `quantization_parameter`. Both x and the result have
/// the shape of input 0.
template <class Compute>
Tensor by_blocks(const NodeCall& call, const Tensor& x, const Compute& compute) {
  const std::vector<int64_t> shape = shape_in_whole_blocks(call);
  return shape.empty() ? compute(x) : reshape(compute(reshape(x, shape)), x.shape());
}

/// Input `index`, a scale or a zero point, in a shape that broadcasts within `by_blocks`.
Tensor quantization_parameter(const NodeCall& call, size_t index) {
  const Tensor& x = call.input(0);
  const Tensor parameter = decoded_input(call, index);
  const int64_t block = checked_block_size(call);
  if (block == 0) return per_position(parameter, x, call.integer("axis", 1));
  if (const std::vector<int64_t> shape = shape_in_whole_blocks(call); !shape.empty())
    return reshape(parameter, {shape[0], 1, shape[2]});
  const size_t axis = axis_index(call.integer("axis", 1), x.rank());
  return per_block(parameter, static_cast<int64_t>(axis), block, x.shape()[axis], call.host());
}

/// The number 0 stands for an absent attribute.
DType dtype_or(const Attributes& attributes, std::string_view name, DType otherwise) {
  const int64_t type = attributes.integer(name, 0);
  return type == 0 ? otherwise : storage_dtype_of(type);
}

void check_quantization(const Attributes& attributes) {
  const DType output = dtype_or(attributes, "output_dtype", DType::f32);
  if (attributes.node().type == "DequantizeLinear" && !is_float(output))
    reject("output_dtype must be a floating-point type of 16 bits or more");
  if (!is_float(dtype_or(attributes, "precision", DType::f32)))
    reject("precision must be a floating-point type of 16 bits or more");
  if (const int64_t block = attributes.integer("block_size", 0); block < 0)
    reject(fmt::format("block_size must not be negative, but is {}", block));
}

/// Only from opset 23 on does the standard say in which type to divide.
DType division_dtype(const NodeCall& call, const Tensor& scale) {
  const DType of_scale = is_float(scale.dtype()) ? scale.dtype() : DType::f64;
  return call.opset() < 23 ? DType::f32 : dtype_or(call, "precision", of_scale);
}

Tensor quantized_to_dtype(const NodeCall& call) {
  const Tensor scale = quantization_parameter(call, 1);
  const Tensor zero = call.input(2) ? quantization_parameter(call, 2)
                                    : call.scalar(0, dtype_or(call, "output_dtype", DType::u8));
  if (dtype_or(call, "output_dtype", zero.dtype()) != zero.dtype())
    reject(fmt::format("output_dtype must be the zero point's, {}", name_of(zero.dtype())));
  const DType precision = division_dtype(call, scale);
  return by_blocks(call, call.input(0), [&](const Tensor& given) {
    const Tensor x = as_dtype(given, precision);
    if (precision == DType::f32) return quantize(x, as_dtype(scale, precision), zero);
    return quantize(round(x / as_dtype(scale, precision)), 1.0, zero);
  });
}

Tensor quantized_to_floats(const NodeCall& call, const NarrowType& type) {
  const Tensor scale = quantization_parameter(call, 1);
  const DType precision = division_dtype(call, scale);
  const Tensor y = by_blocks(call, call.input(0), [&](const Tensor& x) {
    const Tensor steps = widened_if_half(as_dtype(x, precision) / as_dtype(scale, precision));
    return call.input(2) ? steps + as_dtype(quantization_parameter(call, 2), steps.dtype()) : steps;
  });
  return to_narrow(y, type, {.saturates = call.flag("saturate", true)});
}

Results quantize_linear(const NodeCall& call) {
  const NarrowType* narrow =
      call.input(2) ? call.node().narrow_input(2) : narrow_type_of(call.integer("output_dtype", 0));
  if (narrow != nullptr && narrow->is_float()) return {quantized_to_floats(call, *narrow)};
  const Tensor y = quantized_to_dtype(call);
  return {narrow != nullptr ? minimum(maximum(y, narrow->lowest()), narrow->highest()) : y};
}

/// Whether DequantizeLinear is of constants, and its zero point changes nothing.
bool is_symmetric_weight(const NodeCall& call) {
  return !call.input(0).is_placeholder() && !call.input(1).is_placeholder() &&
         (!call.input(2) || is_known_within(decoded_input(call, 2), 0));
}

/// Floats with two bits of exponent are small multiples of their least step. So such a weight is
/// also one of i8, with smaller scales. Absent if `dtype` does not hold those exactly.
Tensor floats_as_integer_blocks(const NodeCall& call, const NarrowType& type, DType dtype) {
  if (type.bits - type.mantissa_bits != 3) return {};
  const double steps_in_one = std::ldexp(1.0, type.exponent_bias - 1 + type.mantissa_bits);
  const Tensor given = as_dtype(decoded_input(call, 1), DType::f32);
  const Tensor scale = as_dtype(given / steps_in_one, dtype);
  if (!is_known_within(as_dtype(scale, DType::f32) * steps_in_one - given, 0)) return {};
  const Tensor codes = iota(type.highest() + 1, DType::u8, call.host());
  const Tensor steps =
      cast(from_narrow(codes, &type, DType::f32, call.host()) * steps_in_one, DType::i8);
  checked_block_size(call);
  return dequantized_in_blocks(call, take(steps, cast(call.input(0), DType::i64)), scale, {}, 8);
}

/// Whether bf16 holds the product of any narrow float with each of these constants.
bool are_moderate_powers_of_two(const Tensor& scales) {
  constexpr int mantissa = (1 << 23) - 1;
  const Tensor wide = as_dtype(scales, DType::f32);
  return is_known_within(bitwise_and(bitcast(wide, DType::i32), mantissa), 0) &&
         is_known_within(1 / wide, 0x1p100);
}

Tensor dequantized_floats(const NodeCall& call, const NarrowType& type, DType dtype) {
  const bool is_weight = is_symmetric_weight(call);
  if (is_weight) {
    if (Tensor weight = floats_as_integer_blocks(call, type, dtype)) return weight;
  }
  Tensor y = by_blocks(call, decoded_input(call, 0), [&](const Tensor& x) {
    const Tensor steps = call.input(2) && !is_weight ? x - quantization_parameter(call, 2) : x;
    return steps * widened_if_half(quantization_parameter(call, 1));
  });
  // A product reads a weight of halves without widening it.
  if (is_weight && dtype == DType::f32 && are_moderate_powers_of_two(decoded_input(call, 1)))
    y = cast(y, DType::bf16);
  return as_dtype(y, dtype);
}

Results dequantize_linear(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (call.input(2)) require_one_dtype(x, call.input(2));
  if (const NarrowType* of_scale = call.node().narrow_input(1);
      of_scale != nullptr && call.integer("output_dtype", 0) == 0)
    reject(fmt::format("with a scale of {}, it needs output_dtype", of_scale->name()));
  const DType dtype = dtype_or(call, "output_dtype", call.input(1).dtype());
  const NarrowType* narrow = call.node().narrow_input(0);
  if (narrow != nullptr && narrow->is_float()) return {dequantized_floats(call, *narrow, dtype)};
  if (checked_block_size(call) != 0 || narrow != nullptr) {
    if (const Tensor weight = dequantized_in_blocks(call, x, decoded_input(call, 1), call.input(2),
                                                    narrow != nullptr ? narrow->bits : 8))
      return {as_dtype(weight, dtype)};
  }
  const Tensor scale = quantization_parameter(call, 1);
  const Tensor zero = call.input(2) ? quantization_parameter(call, 2) : call.scalar(0, x.dtype());
  return {by_blocks(call, x, [&](const Tensor& codes) {
    return as_dtype(dequantize(codes, widened_if_half(scale), zero), dtype);
  })};
}

Results dynamic_quantize_linear(const NodeCall& call) {
  const auto [values, scale, zero_point] = quantize_dynamically(call.input(0), call.host());
  return {values, scale, zero_point};
}

}  // namespace

Translations quantization_translations() {
  using enum Use;
  constexpr Uses linear = {data, data, optional_data};
  constexpr auto check = check_quantization;
  static constexpr Translation table[] = {
      {"DequantizeLinear", 10, dequantize_linear, linear},
      {"DequantizeLinear", 13, dequantize_linear, linear, "axis"},
      {"DequantizeLinear", 21, dequantize_linear, linear, "axis block_size", check},
      {"DequantizeLinear", 23, dequantize_linear, linear, "axis block_size output_dtype", check},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear, {data}, "", nullptr, 3},
      {"QuantizeLinear", 10, quantize_linear, linear},
      {"QuantizeLinear", 13, quantize_linear, linear, "axis"},
      {"QuantizeLinear", 19, quantize_linear, linear, "axis saturate"},
      {"QuantizeLinear", 21, quantize_linear, linear, "axis saturate block_size output_dtype",
       check},
      {"QuantizeLinear", 23, quantize_linear, linear,
       "axis saturate block_size output_dtype precision", check},
      of_microsoft({"DequantizeLinear", 1, dequantize_linear, linear, "axis"}),
      of_microsoft({"QuantizeLinear", 1, quantize_linear, linear, "axis"}),
  };
  return table;
}

}  // namespace opdock::onnx
