// Matrix products and convolutions of 8-bit integers, and the layers that are built on them.
#include <fmt/core.h>

#include "operators/image.hpp"
#include "operators/quantization.hpp"

namespace opdock::onnx {
namespace {

/// A factor of a product. Its zero point may be absent.
struct Factor {
  Factor(Tensor its_values, Tensor its_zero)
      : values(std::move(its_values)), zero(std::move(its_zero)) {
    if (values.dtype() != DType::i8 && values.dtype() != DType::u8)
      reject(
          fmt::format("a quantized factor must be i8 or u8, but is {}", name_of(values.dtype())));
    if (zero) require_one_dtype(values, zero);
  }

  bool is_unsigned() const { return values.dtype() == DType::u8; }
  bool has_one_zero() const { return !zero || zero.element_count() == 1; }
  // As the second factor of our operators.
  Tensor bytes() const { return is_unsigned() ? bitcast(values, DType::i8) : values; }
  Tensor zero_bytes() const {
    if (!zero) return zero;
    const Tensor list = zero.rank() == 1 ? zero : reshape(zero, {-1});
    return is_unsigned() ? bitcast(list, DType::i8) : list;
  }

  Tensor values;
  Tensor zero;
};

/// A scale or a zero point of a matrix. A list has a value for each position along `axis`.
Tensor of_matrix(const Tensor& parameter, const Tensor& matrix, int64_t axis) {
  return !parameter || parameter.rank() > 1 ? parameter : per_position(parameter, matrix, axis);
}

/// Whether int_matmul can take them: a has one zero point, and b one for each column at most.
bool suit_int_matmul(const Factor& a, const Factor& b) {
  return a.values.rank() >= 2 && b.values.rank() >= 2 && a.has_one_zero() &&
         (b.has_one_zero() || of_matrix(b.zero, b.values, -1).rank() == 1);
}

Tensor integer_sums(const Factor& a, const Factor& b) {
  if (suit_int_matmul(a, b))
    return int_matmul(a.values, b.bytes(), a.zero, b.zero_bytes(), b.is_unsigned());
  const auto steps = [](const Factor& x, int64_t axis) {
    const Tensor wide = cast(x.values, DType::i32);
    return x.zero ? wide - expand(cast(of_matrix(x.zero, x.values, axis), DType::i32), wide.shape())
                  : wide;
  };
  return matmul(steps(a, -2), steps(b, -1));
}

Tensor as_f32(const Tensor& x) { return as_dtype(x, DType::f32); }

Tensor one_number(const Tensor& x, std::string_view what) {
  if (x.element_count() != 1)
    reject(fmt::format("{} must be one value, but is {}", what, to_string(x.shape())));
  return reshape(x, {});
}

/// quantize((a * b + bias) * factor, 1, zero_point). The bias is i32, and may be absent.
Tensor requantized_product(const Factor& a, const Factor& b, const Tensor& bias,
                           const Tensor& factor, const Tensor& zero_point) {
  if (suit_int_matmul(a, b) && factor.rank() <= 1 && (!bias || bias.rank() <= 1) &&
      zero_point.element_count() == 1 && zero_point.dtype() == a.values.dtype()) {
    return quantized_matmul(a.values, b.bytes(), factor, zero_point, a.zero, b.zero_bytes(),
                            b.is_unsigned(), bias);
  }
  const Tensor sums = bias ? integer_sums(a, b) + bias : integer_sums(a, b);
  return quantize(as_f32(sums) * expand(factor, sums.shape()), 1.0,
                  per_position(zero_point, sums, -1));
}

/// a * b * scale + bias, as floats. The bias may be absent.
Tensor scaled_product(const Factor& a, const Tensor& a_scale, const Factor& b,
                      const Tensor& b_scale, const Tensor& bias) {
  const Tensor scale =
      as_f32(of_matrix(a_scale, a.values, -2)) * as_f32(of_matrix(b_scale, b.values, -1));
  const Tensor product = as_f32(integer_sums(a, b)) * scale;
  return as_dtype(bias ? product + bias : product, b_scale.dtype());
}

Results matmul_integer(const NodeCall& call) {
  return {integer_sums({call.input(0), call.input(2)}, {call.input(1), call.input(3)})};
}

Results qlinear_matmul(const NodeCall& call) {
  const Factor a(call.input(0), call.input(2));
  const Factor b(call.input(3), call.input(5));
  const Tensor factor = as_f32(of_matrix(call.input(1), a.values, -2)) *
                        as_f32(of_matrix(call.input(4), b.values, -1)) /
                        as_f32(per_position(call.input(6), b.values, -1));
  return {requantized_product(a, b, {}, factor, call.input(7))};
}

Results qgemm(const NodeCall& call) {
  const auto matrix = [&](size_t input, std::string_view transposed) {
    const Tensor& x = call.input(input);
    if (x.rank() != 2)
      reject(fmt::format("input {} must be a matrix, but is {}", input, to_string(x.shape())));
    return Factor(call.flag(transposed) ? transpose(x) : x, call.input(input + 2));
  };
  const Factor a = matrix(0, "transA");
  const Factor b = matrix(3, "transB");
  const Tensor& bias = call.input(6);
  const Tensor step = one_number(call.input(1), "a_scale") *
                      per_position(call.input(4), b.values, -1) * call.real("alpha", 1.0F);
  if (!call.input(7)) return {as_f32(bias ? integer_sums(a, b) + bias : integer_sums(a, b)) * step};
  const Tensor zero = call.input(8) ? call.input(8) : call.scalar(0, a.values.dtype());
  return {requantized_product(a, b, bias, step / one_number(call.input(7), "y_scale"), zero)};
}

Results matmul_integer_to_float(const NodeCall& call) {
  return {scaled_product({call.input(0), call.input(4)}, call.input(2),
                         {call.input(1), call.input(5)}, call.input(3), call.input(6))};
}

Results dynamic_quantize_matmul(const NodeCall& call) {
  const auto [values, scale, zero] = quantize_dynamically(as_f32(call.input(0)), call.host());
  return {scaled_product({values, zero}, scale, {call.input(1), call.input(3)}, call.input(2),
                         call.input(4))};
}

/// An 8-bit convolution, with the window that its node describes.
class IntegerConvolution {
 public:
  IntegerConvolution(const NodeCall& call, Factor x, Factor weight)
      : x_(std::move(x)),
        weight_(std::move(weight)),
        window_(filter_window(call, x_.values, weight_.values)),
        groups_(call.integer("group", 1)) {
    window_.pad_for(spatial_extents(x_.values));
    if (x_.zero) x_.zero = one_number(x_.zero, "the zero point of x");
    // This checks its shape.
    per_position(weight_.zero, weight_.values, 0);
  }

  Tensor sums() const {
    return int_conv(x_.values, weight_.bytes(), x_.zero, weight_.zero_bytes(),
                    weight_.is_unsigned(), window_.strides, window_.pads, window_.dilations,
                    groups_);
  }

  /// The factor and the bias have a value for each filter, or the factor has one for all.
  Tensor requantized(const Tensor& bias, const Tensor& factor, const Tensor& zero_point) const {
    if (zero_point.dtype() == x_.values.dtype()) {
      return quantized_conv(x_.values, weight_.bytes(), factor, zero_point, x_.zero,
                            weight_.zero_bytes(), weight_.is_unsigned(), bias,
                            QuantizedConvActivation::none, window_.strides, window_.pads,
                            window_.dilations, groups_);
    }
    const auto per_filter = [&](const Tensor& values) {
      return padded_to_rank(values, x_.values.rank() - 1);
    };
    return quantize(as_f32(bias ? sums() + per_filter(bias) : sums()) * per_filter(factor), 1.0,
                    zero_point);
  }

 private:
  Factor x_;
  Factor weight_;
  WindowSettings window_;
  int64_t groups_;
};

Results conv_integer(const NodeCall& call) {
  return {IntegerConvolution(call, {call.input(0), call.input(2)}, {call.input(1), call.input(3)})
              .sums()};
}

Results qlinear_conv(const NodeCall& call) {
  const bool has_channels_last = call.flag("channels_last");
  const Tensor x = has_channels_last ? with_channels_first(call.input(0)) : call.input(0);
  const Tensor& weight = call.input(3);
  const IntegerConvolution convolution(call, {x, call.input(2)}, {weight, call.input(5)});
  const Tensor& bias = call.input(8);
  if (bias && (bias.dtype() != DType::i32 || bias.shape() != Ints{weight.shape()[0]})) {
    reject(fmt::format("the bias must be i32[{}], but is {}{}", weight.shape()[0],
                       name_of(bias.dtype()), to_string(bias.shape())));
  }
  const Tensor factor = as_f32(one_number(call.input(1), "the scale of x")) *
                        as_f32(reshape(per_position(call.input(4), weight, 0), {-1})) /
                        as_f32(one_number(call.input(6), "the scale of y"));
  const Tensor y =
      convolution.requantized(bias, factor, one_number(call.input(7), "the zero point of y"));
  return {has_channels_last ? with_channels_last(y) : y};
}

/// The layer is computed in f32, from its dequantized weights.
Results dynamic_quantize_lstm(const NodeCall& call) {
  std::vector<Tensor> inputs = call.inputs();
  inputs.resize(8);
  for (const size_t input : {1U, 2U}) {
    const Factor weight(call.input(input), call.input(7 + 2 * input));
    if (weight.values.rank() != 3) {
      reject(fmt::format("input {} must be [directions, size, gates], but is {}", input,
                         to_string(weight.values.shape())));
    }
    const auto by_gate = [&](const Tensor& x) {
      return reshape(x, {weight.values.shape()[0], -1, 1});
    };
    inputs[input] = dequantize(transpose(weight.values), by_gate(call.input(6 + 2 * input)),
                               by_gate(weight.zero));
  }
  return translate_as("LSTM", call, inputs);
}

}  // namespace

Translations integer_product_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  constexpr Uses integer = {data, data, maybe, maybe};
  constexpr Uses of_conv = {data, data, data, data, data, data, data, data, maybe};
  constexpr std::string_view window = "auto_pad kernel_shape pads strides dilations group";
  static constexpr Translation table[] = {
      {"ConvInteger", 10, conv_integer, integer, window, check_window},
      {"MatMulInteger", 10, matmul_integer, integer},
      {"QLinearConv", 10, qlinear_conv, of_conv, window, check_window},
      {"QLinearMatMul", 10, qlinear_matmul, {data, data, data, data, data, data, data, data}},
      of_microsoft(
          {"DynamicQuantizeLSTM",
           1,
           dynamic_quantize_lstm,
           {data, data, data, maybe, maybe, maybe, maybe, maybe, data, data, data, data},
           "activation_alpha activation_beta activations clip direction hidden_size input_forget",
           nullptr,
           3}),
      of_microsoft(
          {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, {data, data, data, maybe, maybe}}),
      of_microsoft({"MatMulIntegerToFloat",
                    1,
                    matmul_integer_to_float,
                    {data, data, data, data, maybe, maybe, maybe}}),
      of_microsoft({"QGemm",
                    1,
                    qgemm,
                    {data, data, data, data, data, data, maybe, maybe, maybe},
                    "alpha transA transB"}),
      of_microsoft({"QLinearConv", 1, qlinear_conv, of_conv,
                    "auto_pad kernel_shape pads strides dilations group channels_last",
                    check_window}),
  };
  return table;
}

}  // namespace opdock::onnx
