#include "kernels/normalization/normalization.hpp"

#include <numeric>

#include "kernels/normalization.hpp"
#include "kernels/planning/lanes.hpp"

namespace opdock::gpu {
namespace {

std::unique_ptr<sdk::Prepared> prepare_normalization(const Normalizer& normalizer,
                                                     const Lanes& lanes,
                                                     const NormalizationPlan& settings,
                                                     const sdk::Invocation& call,
                                                     sdk::Preparation& preparation) {
  NormalizationPlan plan = settings;
  plan.lanes = decltype(plan.lanes)(lanes.across);
  plan.packs = {lanes.along, normalizer.width};
  plan.length = static_cast<double>(sdk::LoopNest(lanes.along).size());
  // Large teams also help the streaming kernel: the fewer lanes are under way, the likelier the
  // cache is to hold each until its last pass.
  plan.teams = Teams({.units = plan.lanes.size(),
                      .steps = plan.packs.size(),
                      .units_are_adjacent = lanes.are_adjacent,
                      .max_threads = large_block_threads,
                      .wants_short_shares = true,
                      .may_split = true},
                     device_of(call));
  if (plan.packs.is_one_row() && plan.packs.size() <= int64_t{plan.teams.size()} * short_share) {
    return planned(plan, normalizer.resident);
  }
  if (plan.teams.splits > 1) {
    preparation.request_workspace(plan.lanes.size() * plan.teams.splits * normalizer.partial_bytes);
  }
  return planned(plan, normalizer.streaming);
}

/// A free output gets the memory order of x, so that writes coalesce where reads do.
sdk::Axes plan_axes(const sdk::Invocation& call, sdk::Preparation& preparation,
                    sdk::Operand weight = {}, sdk::Operand bias = {}) {
  const sdk::Operand x = call.operand(0);
  sdk::Axes axes = sdk::axes_of(x.shape(), {call.output(), x, weight, bias});
  if (preparation.outputs_are_free()) {
    sdk::choose_output_strides(preparation, call.output(), sdk::strides_like(x.shape(), x), axes);
  }
  return axes;
}

std::unique_ptr<sdk::Prepared> prepare_softmax(const sdk::Invocation& call, int64_t axis,
                                               bool is_logarithmic, sdk::Preparation& preparation) {
  const Lanes lanes(plan_axes(call, preparation), NormalizationPlan::x, {axis});
  return prepare_normalization(softmax_normalizer(call.output().dtype()), lanes,
                               {.is_logarithmic = is_logarithmic}, call, preparation);
}

Lanes lanes_from(int64_t first_axis, const sdk::Axes& axes) {
  std::vector<int64_t> lane_axes(axes.size() - first_axis);
  std::iota(lane_axes.begin(), lane_axes.end(), first_axis);
  return {axes, NormalizationPlan::x, lane_axes};
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> softmax(const sdk::SoftmaxArgs& args,
                                       sdk::Preparation& preparation) {
  return prepare_softmax(args, args.axis(), /*is_logarithmic=*/false, preparation);
}

std::unique_ptr<sdk::Prepared> log_softmax(const sdk::LogSoftmaxArgs& args,
                                           sdk::Preparation& preparation) {
  return prepare_softmax(args, args.axis(), /*is_logarithmic=*/true, preparation);
}

std::unique_ptr<sdk::Prepared> layer_norm(const sdk::LayerNormArgs& args,
                                          sdk::Preparation& preparation) {
  const Lanes lanes =
      lanes_from(args.axis(), plan_axes(args, preparation, args.weight(), args.bias()));
  return prepare_normalization(layer_norm_normalizer(args.x().dtype()), lanes,
                               {.epsilon = args.epsilon()}, args, preparation);
}

std::unique_ptr<sdk::Prepared> rms_norm(const sdk::RmsNormArgs& args,
                                        sdk::Preparation& preparation) {
  const Lanes lanes = lanes_from(args.axis(), plan_axes(args, preparation, args.weight()));
  return prepare_normalization(layer_norm_normalizer(args.x().dtype()), lanes,
                               {.epsilon = args.epsilon(), .is_centered = false}, args,
                               preparation);
}

std::unique_ptr<sdk::Prepared> group_norm(const sdk::GroupNormArgs& args,
                                          sdk::Preparation& preparation) {
  // With the channels cut into groups, this is layer_norm with a weight and a bias for each group.
  sdk::Axes axes = plan_axes(args, preparation);
  sdk::Axis& channels = axes[1];
  channels.extent /= args.groups();
  if (args.weight())
    channels.strides[NormalizationPlan::weight] = sdk::byte_stride(args.weight(), 0);
  if (args.bias()) channels.strides[NormalizationPlan::bias] = sdk::byte_stride(args.bias(), 0);
  sdk::Axis groups{args.groups()};
  sdk::advance(groups.strides, channels, channels.extent);
  axes.insert(axes.begin() + 1, groups);
  return prepare_normalization(
      layer_norm_normalizer(args.x().dtype()), lanes_from(2, axes),
      {.epsilon = args.epsilon(), .weight_argument = sdk::GroupNormArgs::weight_index}, args,
      preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
