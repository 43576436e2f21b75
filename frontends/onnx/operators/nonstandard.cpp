// Operators that ONNX Runtime has in the standard's domain, in opsets where the standard does not.
// Most were once experimental parts of the standard, and old exporters wrote them.
#include <fmt/core.h>

#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

/// The standard took it in later, with the same meaning.
Results as_later_standardized(const NodeCall& call) {
  return translate_as(call.node().type, call, call.inputs());
}

Results as_slice_node(const NodeCall& call) { return translate_as("Slice", call, call.inputs()); }

/// Plans move tensors between devices themselves.
Results copy_between_devices(const NodeCall& call) { return {call.input(0)}; }

/// A formula of several steps is rounded to a half only once.
template <Tensor (*formula)(const Tensor&, const NodeCall&)>
Results nonstandard_formula(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return {as_dtype(formula(widened_if_half(x), call), x.dtype())};
}

Tensor affine_formula(const Tensor& x, const NodeCall& call) {
  return x * call.real("alpha", 1.0F) + call.real("beta", 0.0F);
}

Tensor scale_formula(const Tensor& x, const NodeCall& call) { return x * call.real("scale", 1.0F); }

Tensor scaled_tanh_formula(const Tensor& x, const NodeCall& call) {
  return tanh(x * call.real("beta")) * call.real("alpha");
}

Tensor parametric_softplus_formula(const Tensor& x, const NodeCall& call) {
  return softplus(x * call.real("beta")) * call.real("alpha");
}

Tensor image_scaler_formula(const Tensor& x, const NodeCall& call) {
  const std::vector<float> bias = call.reals("bias");
  if (bias.empty()) return scale_formula(x, call);
  if (std::ssize(bias) != channel_count(x))
    reject(fmt::format("bias has {} values for {} channels", bias.size(), channel_count(x)));
  return scale_formula(x, call) + padded_to_rank(tensor(bias, call.host()), x.rank() - 1);
}

Tensor early_mean_variance_formula(const Tensor& x, const NodeCall& call) {
  std::vector<int64_t> axes = spatial_axes(x);
  axes.push_back(0);
  if (call.flag("across_channels")) axes.push_back(1);
  const Tensor deviation = deviation_from(mean(x, axes, true), x, axes);
  if (!call.flag("normalize_variance", true)) return deviation;
  return deviation / (sqrt(mean(deviation * deviation, axes, true)) + 1e-9);
}

/// `border` is the left, top, right and bottom. `scale`, if given, is the result's height and
/// width.
Results crop_by_border(const NodeCall& call) {
  Tensor x = call.input(0);
  if (x.rank() != 4)
    reject(fmt::format("the input must have four axes, but is {}", to_string(x.shape())));
  const std::vector<int64_t> border = bounded_list("border", call.integers("border"), 4, 0);
  const std::vector<int64_t> size = bounded_list("scale", call.integers("scale"), 2, 0);
  for (const size_t axis : {0U, 1U}) {
    const int64_t extent = x.shape()[2 + axis];
    const int64_t start = border[1 - axis];
    const int64_t stop = call.has("scale") ? start + size[axis] : extent - border[3 - axis];
    if (start > stop || stop > extent) {
      reject(fmt::format("border and scale select from {} to {} of an extent of {}", start, stop,
                         extent));
    }
    x = slice(x, static_cast<int64_t>(2 + axis), start, stop);
  }
  return {x};
}

}  // namespace

const Translation* find_nonstandard_translation(const NodeProto& node) {
  struct Row {
    /// The first opset that does not have it in this form.
    int64_t until;
    Translation translation;
  };
  using enum Use;
  constexpr int64_t no_end = std::numeric_limits<int64_t>::max();
  // clang-format off
  static constexpr Row table[] = {
      {10, {"Affine", 1, nonstandard_formula<affine_formula>, {data}, "alpha beta"}},
      {10, {"Crop", 1, crop_by_border, {data}, "border scale"}},
      {10, {"DynamicSlice", 1, as_slice_node, {data, known, known, optional_known}}},
      {10, {"ImageScaler", 1, nonstandard_formula<image_scaler_formula>, {data}, "bias scale"}},
      {17, {"LayerNormalization", 1, as_later_standardized, {data, data, optional_data},
            "axis epsilon stash_type", nullptr, 3}},
      {9, {"MeanVarianceNormalization", 1, nonstandard_formula<early_mean_variance_formula>, {data},
           "across_channels normalize_variance"}},
      {no_end, {"MemcpyFromHost", 1, copy_between_devices, {data}}},
      {no_end, {"MemcpyToHost", 1, copy_between_devices, {data}}},
      {10, {"ParametricSoftplus", 1, nonstandard_formula<parametric_softplus_formula>, {data},
            "alpha beta"}},
      {10, {"Scale", 1, nonstandard_formula<scale_formula>, {data}, "scale"}},
      {10, {"ScaledTanh", 1, nonstandard_formula<scaled_tanh_formula>, {data}, "alpha beta"}},
      {10, {"ThresholdedRelu", 1, as_later_standardized, {data}, "alpha"}},
  };
  // clang-format on
  for (const Row& row : table) {
    if (row.translation.type == node.type && node.opset < row.until) return &row.translation;
  }
  return nullptr;
}

}  // namespace opdock::onnx
