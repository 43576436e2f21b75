// Softmax, and normalisations.
#include <fmt/core.h>

#include "operators/image.hpp"
#include "operators/vector_norm.hpp"

namespace opdock::onnx {
namespace {

/// Up to opset 12, all axes from `axis` on are normalised together.
Results softmax_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const auto normalise = call.node().type == "Softmax" ? softmax : log_softmax;
  if (call.opset() >= 13) return {normalise(x, call.integer("axis", -1))};
  const size_t axis = axis_index(call.integer("axis", 1), x.rank());
  if (axis + 1 == x.shape().size()) return {normalise(x, -1)};
  return {reshape(normalise(flattened(x, axis), -1), x.shape())};
}

/// In f32 or f64, with the axes kept.
struct Moments {
  Moments(const Tensor& x, Ints axes) {
    const Tensor wide = widened_if_half(x);
    centre = mean(wide, axes, true);
    // As in `deviation_from`. Each reader spells the difference in its own way, with the same bits:
    // one that they shared would be kept in memory.
    const Tensor residue = mean(wide + -centre, axes, true);
    const Tensor opposite = centre - wide + residue;
    variance = mean(opposite * opposite, axes, true);
    deviation = wide - centre - residue;
  }

  Tensor centre;
  Tensor deviation;
  Tensor variance;
};

Results layer_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& scale = call.input(1);
  const Tensor& bias = call.input(2);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", -1), x.rank()));
  const double epsilon = call.real("epsilon", 1e-5F);

  Results results(3);
  // ONNX lets these vary along the leading axes too.
  if (std::max(scale.rank(), bias ? bias.rank() : 0) <= x.rank() - axis) {
    results[0] = layer_norm(x, scale, bias, axis, epsilon);
  } else {
    results[0] = layer_norm(x, {}, {}, axis, epsilon) * expand(scale, x.shape());
    if (bias) results[0] = results[0] + expand(bias, x.shape());
  }
  if (call.node().needs_output(1) || call.node().needs_output(2)) {
    const DType stash = call.dtype("stash_type", DType::f32);
    const Moments moments(x, axes_between(axis, x.rank()));
    results[1] = as_dtype(moments.centre, stash);
    results[2] = as_dtype(1 / sqrt(moments.variance + epsilon), stash);
  }
  return results;
}

Results rms_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& scale = call.input(1);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", -1), x.rank()));
  const double epsilon = call.real("epsilon", 1e-5F);
  const Tensor y = scale.rank() <= x.rank() - axis
                       ? rms_norm(x, scale, axis, epsilon)
                       : rms_norm(widened_if_half(x), {}, axis, epsilon) * expand(scale, x.shape());
  return {as_dtype(y, scale.dtype())};
}

Results group_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t channels = channel_count(x);
  const int64_t groups = call.integer("num_groups");
  // Up to opset 20, scale and bias have one value for each group.
  const auto for_channels = [&](const Tensor& values) {
    if (call.opset() >= 21 || groups < 1 || channels % groups != 0) return values;
    if (values.shape() != Ints{groups}) {
      reject(fmt::format("before opset 21, scale and bias must be [{}], but one is {}", groups,
                         to_string(values.shape())));
    }
    return reshape(expand(padded_to_rank(values, 2), {groups, channels / groups}), {channels});
  };
  return {group_norm(x, groups, for_channels(call.input(1)), for_channels(call.input(2)),
                     call.real("epsilon", 1e-5F))};
}

Results instance_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return {group_norm(x, std::max<int64_t>(channel_count(x), 1), call.input(1), call.input(2),
                     call.real("epsilon", 1e-5F))};
}

void check_norm_order(const Attributes& attributes) {
  const int64_t order = attributes.integer("p", 2);
  if (order != 1 && order != 2) reject(fmt::format("p is {}, but must be 1 or 2", order));
}

Results lp_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const VectorNorm norm(widened_if_half(x), {call.integer("axis", -1)}, call.integer("p", 2));
  // The signs cancel. Without them the norm's own x / unit would be shared, and so kept in memory.
  const Tensor y = widened_if_half(x) / -norm.unit / -where(equal(norm.root, 0), 1, norm.root);
  return {as_dtype(y, x.dtype())};
}

Results mean_variance_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Moments moments(x,
                        call.has("axes") ? call.integers("axes") : std::vector<int64_t>{0, 2, 3});
  const double epsilon = call.real("epsilon", 1e-9F);
  return {as_dtype(moments.deviation / (sqrt(moments.variance) + epsilon), x.dtype())};
}

bool gives_batch_statistics(const Attributes& attributes) {
  const std::vector<std::string>& outputs = attributes.node().outputs;
  return outputs.size() > 1 && std::any_of(outputs.begin() + 1, outputs.end(),
                                           [](const std::string& name) { return !name.empty(); });
}

/// From opset 7 to 13, only the outputs for statistics tell.
bool trains_on_batch(const Attributes& attributes) {
  if (attributes.opset() < 7) return !attributes.flag("is_test");
  if (attributes.opset() < 14) return gives_batch_statistics(attributes);
  return attributes.flag("training_mode");
}

void check_batch_outputs(const Attributes& attributes) {
  if (gives_batch_statistics(attributes) && !trains_on_batch(attributes))
    reject("it has outputs for statistics, which only training mode gives");
}

/// Not our batch_norm, which would compute its factors in every run. These fold at load.
Results batch_normalization(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const double epsilon = call.real("epsilon", 1e-5F);
  const Tensor wide = widened_if_half(x);
  // One for each channel; with spatial = 0, one for each element of a sample.
  const auto parameter = [&](size_t index) {
    return padded_to_rank(as_dtype(call.input(index), wide.dtype()), x.rank() - 1);
  };
  const auto line = [&](const Tensor& values, const Tensor& factor, const Tensor& shift) {
    return as_dtype(values * expand(factor, x.shape()) + expand(shift, x.shape()), x.dtype());
  };
  if (!trains_on_batch(call)) {
    const Tensor factor = parameter(1) / sqrt(parameter(4) + epsilon);
    // Folding the mean into the shift saves a step, but then x * factor and the shift cancel. That
    // keeps the result only while they are small.
    const Tensor scaled_mean = parameter(3) * factor;
    if (is_known_within(scaled_mean, 32)) return {line(wide, factor, parameter(2) - scaled_mean)};
    return {line(wide - expand(parameter(3), x.shape()), factor, parameter(2))};
  }

  std::vector<int64_t> axes = axes_between(2, call.flag("spatial", true) ? x.rank() : 0);
  axes.push_back(0);
  const Moments moments(wide, axes);
  Results results(5);
  results[0] =
      line(moments.deviation, parameter(1) / sqrt(moments.variance + epsilon), parameter(2));
  const double momentum = call.real("momentum", 0.9F);
  for (size_t i = 0; i < 2; ++i) {
    const Tensor& before = call.input(3 + i);
    const Tensor now = reshape(i == 0 ? moments.centre : moments.variance, before.shape());
    results[1 + i] =
        as_dtype(widened_if_half(before) * momentum + now * (1 - momentum), before.dtype());
    results[3 + i] = as_dtype(now, before.dtype());
  }
  return results;
}

}  // namespace

Translations normalization_translations() {
  using enum Use;
  constexpr Uses batch = {data, data, data, data, data};
  constexpr Uses affine = {data, data, data};
  static constexpr Translation table[] = {
      {"BatchNormalization", 6, batch_normalization, batch, "epsilon momentum spatial is_test",
       check_batch_outputs, 5},
      {"BatchNormalization", 7, batch_normalization, batch, "epsilon momentum spatial", nullptr, 5},
      {"BatchNormalization", 9, batch_normalization, batch, "epsilon momentum", nullptr, 5},
      {"BatchNormalization", 14, batch_normalization, batch, "epsilon momentum training_mode",
       check_batch_outputs, 3},
      {"GroupNormalization", 18, group_normalization, affine, "epsilon num_groups"},
      {"GroupNormalization", 21, group_normalization, affine, "epsilon num_groups stash_type"},
      {"InstanceNormalization", 6, instance_normalization, affine, "epsilon"},
      {"LayerNormalization",
       17,
       layer_normalization,
       {data, data, optional_data},
       "axis epsilon stash_type",
       nullptr,
       3},
      {"LogSoftmax", 6, softmax_node, {data}, "axis"},
      {"LpNormalization", 6, lp_normalization, {data}, "axis p", check_norm_order},
      {"MeanVarianceNormalization", 9, mean_variance_normalization, {data}, "axes"},
      {"MeanVarianceNormalization", 29, mean_variance_normalization, {data}, "axes epsilon"},
      {"RMSNormalization", 23, rms_normalization, {data, data}, "axis epsilon stash_type"},
      {"Softmax", 6, softmax_node, {data}, "axis"},
  };
  return table;
}

}  // namespace opdock::onnx
