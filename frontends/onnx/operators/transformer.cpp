// The fused norms, activations and products that ONNX Runtime's tools put into transformers.
#include <fmt/core.h>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

/// Halves are added in f32, since a fused node rounds only its result.
Tensor plus_optional(const Tensor& x, const Tensor& term) {
  return term ? widened_if_half(x) + widened_if_half(term) : x;
}

/// In the dtype of the node's first input.
Tensor rounded(const NodeCall& call, const Tensor& y) { return as_dtype(y, call.input(0).dtype()); }

Tensor inverse_root_mean_square(const Tensor& x, Ints axes, double epsilon) {
  const Tensor wide = widened_if_half(x);
  return 1 / sqrt(mean(wide * wide, axes, true) + epsilon);
}

Results simplified_layer_norm(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", -1), x.rank()));
  const double epsilon = call.real("epsilon", 1e-5F);
  const Tensor y = as_dtype(rms_norm(x, call.input(1), axis, epsilon), call.input(1).dtype());
  if (!call.node().needs_output(1)) return {y, {}};
  return {y, inverse_root_mean_square(x, axes_between(axis, x.rank()), epsilon)};
}

/// The outputs are the norm, its mean, its inverse deviation, and the sum that it is taken of.
Results skip_norm(const NodeCall& call) {
  const bool is_centred = call.node().type == "SkipLayerNormalization";
  const double epsilon = call.real("epsilon", 1e-12F);
  const Tensor x =
      plus_optional(plus_optional(call.input(0), call.input(1)), call.input(is_centred ? 4 : 3));
  const Tensor weight = widened_if_half(call.input(2));
  const Tensor shift = is_centred && call.input(3) ? widened_if_half(call.input(3)) : Tensor();
  const Tensor y =
      is_centred ? layer_norm(x, weight, shift, -1, epsilon) : rms_norm(x, weight, -1, epsilon);
  Results results{rounded(call, y), {}, {}, rounded(call, x)};
  if (call.node().needs_output(1) || call.node().needs_output(2)) {
    const Tensor centre = mean(x, {-1}, true);
    results[1] = is_centred ? centre : expand(call.scalar(0, centre.dtype()), centre.shape());
    results[2] =
        inverse_root_mean_square(is_centred ? deviation_from(centre, x, {-1}) : x, {-1}, epsilon);
  }
  return results;
}

Results gelu_with_bias(const NodeCall& call) {
  return {rounded(call, gelu(plus_optional(call.input(0), call.input(1))))};
}

Results fast_gelu(const NodeCall& call) {
  return {
      rounded(call, gelu(plus_optional(call.input(0), call.input(1)), GeluApproximation::tanh))};
}

Results quick_gelu(const NodeCall& call) {
  const Tensor x = widened_if_half(call.input(0));
  const double alpha = call.real("alpha", 1.702F);
  return {as_dtype(alpha == 1 ? silu(x) : x * sigmoid(x * alpha), call.input(0).dtype())};
}

Results fused_matmul_node(const NodeCall& call) {
  const auto factor = [&](size_t input, std::string_view of_batch, std::string_view of_matrix) {
    Tensor x = call.input(input);
    if (call.flag(of_batch) && x.rank() > 2) {
      // The first axis holds the rows.
      std::vector<int64_t> order = axes_between(0, x.rank());
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = permute(x, order);
    }
    return call.flag(of_matrix) && x.rank() >= 2 ? transpose(x) : x;
  };
  const Tensor a = factor(0, "transBatchA", "transA");
  const Tensor b = factor(1, "transBatchB", "transB");
  const double alpha = call.real("alpha", 1.0F);
  if (alpha == 1) return {matmul(a, b)};
  // A product of halves may fit only once it is scaled.
  return {rounded(call, matmul(widened_if_half(a), widened_if_half(b)) * alpha)};
}

Results gemm_fast_gelu(const NodeCall& call) {
  const Tensor product = matmul(call.input(0), call.input(1));
  return {rounded(call, gelu(plus_optional(product, call.input(2)), GeluApproximation::tanh))};
}

Results bias_add(const NodeCall& call) {
  return {rounded(call, plus_optional(plus_optional(call.input(0), call.input(1)), call.input(2)))};
}

std::array<Tensor, 2> halves_of_last_axis(const Tensor& x) {
  if (x.rank() == 0 || x.shape().back() % 2 != 0)
    reject(fmt::format("the last axis of {} has no two equal halves", to_string(x.shape())));
  const int64_t half = x.shape().back() / 2;
  return {slice(x, -1, 0, half), slice(x, -1, half)};
}

Results bias_split_gelu(const NodeCall& call) {
  const auto [values, gates] = halves_of_last_axis(plus_optional(call.input(0), call.input(1)));
  return {rounded(call, values * gelu(gates))};
}

Results clamped_swiglu(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  const Tensor first = widened_if_half(call.input(0));
  auto [gates, values] = call.input(1) ? std::array{first, widened_if_half(call.input(1))}
                                       : halves_of_last_axis(first);
  if (const double limit = call.real("limit", 0.0F); limit > 0) {
    gates = minimum(gates, limit);
    values = maximum(minimum(values, limit), -limit);
  }
  const double alpha = call.real("activation_alpha", 1.0F);
  const double beta = call.real("activation_beta", 0.0F);
  gates = alpha == 1 ? silu(gates) : gates * sigmoid(gates * alpha);
  if (call.flag("round_activation")) gates = as_dtype(gates, dtype);
  return {as_dtype(gates * (beta == 0 ? values : values + beta), dtype)};
}

/// The bias is whole rows of the softmax, whatever its shape. They follow the first of the axes
/// before `axis` if it is broadcast within those, and the last of them otherwise.
Results bias_softmax(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& bias = call.input(1);
  const size_t axis = axis_index(call.integer("axis", 1), x.rank());
  const bool is_inner = call.integer("is_inner_broadcast") != 0;
  std::vector<int64_t> shape = x.shape().to_vector();
  for (size_t i = 0; i < axis && element_count(shape) != bias.element_count(); ++i)
    shape[is_inner ? axis - 1 - i : i] = 1;
  if (element_count(shape) != bias.element_count()) {
    reject(fmt::format("a bias of {} does not broadcast to {} as axis and is_inner_broadcast say",
                       to_string(bias.shape()), to_string(x.shape())));
  }
  const Tensor scores = plus_optional(x, reshape(bias, shape));
  if (axis + 1 == shape.size()) return {rounded(call, softmax(scores, -1))};
  return {rounded(call, reshape(softmax(flattened(scores, axis), -1), x.shape()))};
}

}  // namespace

Translations transformer_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  static constexpr Translation table[] = {
      of_microsoft({"BiasAdd", 1, bias_add, {data, data, data}}),
      of_microsoft({"BiasGelu", 1, gelu_with_bias, {data, data}}),
      of_microsoft({"BiasSoftmax", 1, bias_softmax, {data, data}, "axis is_inner_broadcast"}),
      of_microsoft({"BiasSplitGelu", 1, bias_split_gelu, {data, data}}),
      of_microsoft({"FastGelu", 1, fast_gelu, {data, maybe}}),
      of_microsoft({"FusedMatMul",
                    1,
                    fused_matmul_node,
                    {data, data},
                    "alpha transA transB transBatchA transBatchB"}),
      of_microsoft({"Gelu", 1, gelu_with_bias, {data}}),
      of_microsoft({"GemmFastGelu", 1, gemm_fast_gelu, {data, data, maybe}}),
      of_microsoft({"QuickGelu", 1, quick_gelu, {data}, "alpha"}),
      of_microsoft({"SimplifiedLayerNormalization",
                    1,
                    simplified_layer_norm,
                    {data, data},
                    "axis epsilon stash_type",
                    nullptr,
                    2}),
      of_microsoft({"SkipLayerNormalization",
                    1,
                    skip_norm,
                    {data, data, data, maybe, maybe},
                    "epsilon",
                    nullptr,
                    4}),
      of_microsoft({"SkipSimplifiedLayerNormalization",
                    1,
                    skip_norm,
                    {data, data, data, maybe},
                    "epsilon",
                    nullptr,
                    4}),
      of_microsoft({"SwiGLU",
                    1,
                    clamped_swiglu,
                    {data, maybe},
                    "activation_alpha activation_beta limit round_activation"}),
      of_microsoft({"TransposeMatMul", 1, fused_matmul_node, {data, data}, "alpha transA transB"}),
  };
  return table;
}

}  // namespace opdock::onnx
