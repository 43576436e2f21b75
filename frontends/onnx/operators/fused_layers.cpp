// ONNX Runtime's layers that end in an activation, or have their channels last. Each is recorded as
// its separate steps, and the rewrites fuse those that the device has a kernel for.
#include <fmt/core.h>

#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

/// An operator that ONNX Runtime fuses into a product.
struct FusableActivation {
  std::string_view type;
  /// One in which its parameters are attributes.
  int64_t opset;
  /// In the order of `activation_params`.
  std::array<std::string_view, 2> parameters{};
};

constexpr FusableActivation fusable_activations[] = {
    {"Celu", 12, {"alpha"}},
    {"Clip", 6, {"min", "max"}},
    {"Elu", 6, {"alpha"}},
    {"HardSigmoid", 6, {"alpha", "beta"}},
    {"HardSwish", 14},
    {"LeakyRelu", 6, {"alpha"}},
    {"ParametricSoftplus", 6, {"alpha", "beta"}},
    {"Relu", 6},
    {"ScaledTanh", 6, {"alpha", "beta"}},
    {"Selu", 6, {"alpha", "gamma"}},
    {"Sigmoid", 6},
    {"Softplus", 6},
    {"Softsign", 6},
    {"Tanh", 6},
    {"ThresholdedRelu", 10, {"alpha"}},
};

/// FusedConv lists the parameters, and FusedGemm has an attribute for each.
AttributeMap fused_parameters(const Attributes& attributes, const FusableActivation& activation) {
  AttributeMap parameters;
  const auto& names = activation.parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (!attributes.has("activation_" + name)) continue;
    if (std::ranges::find(names, name) == names.end())
      reject(fmt::format("the activation {} takes no activation_{}", activation.type, name));
    parameters[name] = attributes.real("activation_" + name);
  }
  if (attributes.node().type == "FusedGemm") return parameters;
  const std::vector<float> listed = attributes.reals("activation_params");
  const size_t count = names.size() - static_cast<size_t>(std::ranges::count(names, ""));
  if (listed.size() != count) {
    reject(fmt::format("the activation {} takes {} activation_params, but has {}", activation.type,
                       count, listed.size()));
  }
  for (size_t i = 0; i < count; ++i) parameters[std::string(names[i])] = listed[i];
  return parameters;
}

/// The activation as the node that it was before fusion.
std::any unfused_activation(const Attributes& attributes) {
  const std::string type = attributes.text("activation", "");
  FusableActivation activation{"Identity", 6};
  if (!type.empty()) {
    const auto* row = std::ranges::find(fusable_activations, type, &FusableActivation::type);
    if (row == std::end(fusable_activations)) unsupported(fmt::format("the activation '{}'", type));
    activation = *row;
  }
  NodeProto node;
  node.type = activation.type;
  node.opset = activation.opset;
  node.attributes = fused_parameters(attributes, activation);
  return node;
}

Tensor with_fused_activation(const NodeCall& call, const Tensor& x) {
  const auto& node = call.prepared<NodeProto>();
  const NodeValue value(x);
  const std::vector<const NodeValue*> inputs{&value};
  return find_translation(node)->translate(NodeCall(Attributes(node), inputs, {}, call.host()))[0];
}

constexpr Translation ending_in_activation(Translation row) {
  row.prepare = unfused_activation;
  return of_microsoft(row);
}

Results fused_gemm_node(const NodeCall& call) {
  return {with_fused_activation(call, translate_as("Gemm", call, call.inputs())[0])};
}

/// Input 3 is added before the activation.
Results fused_conv_node(const NodeCall& call) {
  const bool has_channels_last = call.node().type == "NhwcFusedConv";
  const auto image = [&](size_t input) {
    return has_channels_last ? with_channels_first(call.input(input)) : call.input(input);
  };
  Tensor y = translate_as("Conv", call, {image(0), call.input(1), call.input(2)})[0];
  if (call.input(3)) y = y + expand(image(3), y.shape());
  y = with_fused_activation(call, y);
  return {has_channels_last ? with_channels_last(y) : y};
}

/// Unlike those of NhwcFusedConv, its weights have their channels last too.
Results nhwc_conv(const NodeCall& call) {
  const std::vector<Tensor> inputs{with_channels_first(call.input(0)),
                                   with_channels_first(call.input(1)), call.input(2)};
  return {with_channels_last(translate_as("Conv", call, inputs)[0])};
}

Results nhwc_max_pool(const NodeCall& call) {
  return {
      with_channels_last(translate_as("MaxPool", call, {with_channels_first(call.input(0))})[0])};
}

void check_fused_group_norm(const Attributes& attributes) {
  attributes.integer("groups");
  if (const int64_t activation = attributes.integer("activation");
      activation != 0 && activation != 1)
    reject(fmt::format("activation is {}, but must be 0 for none or 1 for SiLU", activation));
}

/// SkipGroupNorm first adds its inputs 3 and 4, and gives that sum too.
Results fused_group_norm(const NodeCall& call) {
  const bool has_channels_last = call.flag("channels_last", true);
  const auto image = [&](const Tensor& x) {
    return has_channels_last ? with_channels_first(x) : x;
  };
  const auto as_given = [&](const Tensor& x) {
    return as_dtype(has_channels_last ? with_channels_last(x) : x, call.input(0).dtype());
  };
  Tensor x = image(call.input(0));
  if (const Tensor& skip = call.input(3))
    x = widened_if_half(x) +
        expand(skip.rank() == 2 ? padded_to_rank(skip, x.rank()) : image(skip), x.shape());
  if (const Tensor& bias = call.input(4))
    x = x + expand(padded_to_rank(bias, x.rank() - 1), x.shape());
  Tensor y = group_norm(x, call.integer("groups"), call.input(1), call.input(2),
                        call.real("epsilon", 1e-5F));
  if (call.flag("activation")) y = silu(y);
  return call.input(3) ? Results{as_given(y), as_given(x)} : Results{as_given(y)};
}

}  // namespace

Translations fused_layer_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  constexpr Uses of_conv = {data, data, maybe, maybe};
  constexpr std::string_view conv_attributes =
      "activation activation_params auto_pad dilations group kernel_shape pads strides";
  constexpr std::string_view norm_attributes = "activation channels_last epsilon groups";
  static constexpr Translation table[] = {
      ending_in_activation(
          {"FusedConv", 1, fused_conv_node, of_conv, conv_attributes, check_window}),
      ending_in_activation({"FusedGemm",
                            1,
                            fused_gemm_node,
                            {data, data, maybe},
                            "activation activation_alpha activation_beta activation_gamma alpha "
                            "beta transA transB"}),
      of_microsoft({"GroupNorm",
                    1,
                    fused_group_norm,
                    {data, data, data},
                    norm_attributes,
                    check_fused_group_norm}),
      of_microsoft({"NhwcConv",
                    1,
                    nhwc_conv,
                    {data, data, maybe},
                    "auto_pad dilations group kernel_shape pads strides",
                    check_window}),
      ending_in_activation(
          {"NhwcFusedConv", 1, fused_conv_node, of_conv, conv_attributes, check_window}),
      of_microsoft({"NhwcMaxPool",
                    1,
                    nhwc_max_pool,
                    {data},
                    "auto_pad ceil_mode dilations kernel_shape pads strides",
                    check_window}),
      of_microsoft({"SkipGroupNorm",
                    1,
                    fused_group_norm,
                    {data, data, data, data, maybe},
                    norm_attributes,
                    check_fused_group_norm,
                    2}),
  };
  return table;
}

}  // namespace opdock::onnx
