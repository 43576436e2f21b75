// The plans of conv and its fused forms, max_pool and avg_pool.
#include "kernels/window/window.hpp"

#include <opdock/sdk/window.hpp>
#include <optional>

#include "kernels/product/fusion.hpp"
#include "kernels/window.hpp"

namespace opdock::gpu {
namespace {

using Layout = sdk::ProductLayout;

/// An axis, and how a step along it moves a tap over the spatial axes.
struct Movement {
  sdk::Axis offsets;
  sdk::Offsets positions{};
};

using Movements = std::vector<Movement>;

/// Puts them in the memory order of one operand.
void sort_by_stride(Movements& movements, size_t operand) {
  sdk::sort_descending(movements,
                       [&](const Movement& one) { return one.offsets.strides[operand]; });
}

sdk::Axes offsets_of(const Movements& movements) {
  sdk::Axes axes;
  for (const Movement& one : movements) axes.push_back(one.offsets);
  return axes;
}

sdk::Axes positions_of(const Movements& movements) {
  sdk::Axes axes;
  for (const Movement& one : movements) axes.push_back({one.offsets.extent, one.positions});
  return axes;
}

/// Makes `along` step from one strip to the next. See Note [Strips].
void cut_into_strips(Movement& along, bool interleaves, WindowPlan& plan) {
  constexpr int width = WindowPlan::strip_width;
  const int64_t outputs = along.offsets.extent;
  const int64_t strips = sdk::ceil_div(outputs, width);
  plan.long_strips = interleaves ? outputs % strips : outputs / width;
  plan.short_count = static_cast<int>(interleaves ? outputs / strips : outputs % width);
  plan.long_count = interleaves ? plan.short_count + 1 : width;

  const int64_t to_next_output = interleaves ? strips : 1;
  plan.output_strides.advance(Offsets<4>(along.offsets.strides), to_next_output);
  plan.output_distance = along.positions[0] * to_next_output;
  const WindowPlan::Taps& taps = plan.taps[0];
  const bool taps_meet = plan.output_distance != 0 && plan.output_distance % taps.dilation == 0;
  plan.tap_period = static_cast<int>(
      std::min<int64_t>(taps_meet ? plan.output_distance / taps.dilation : taps.count, taps.count));

  const int64_t to_next_strip = interleaves ? 1 : width;
  along.offsets.extent = strips;
  for (int64_t& stride : along.offsets.strides) stride *= to_next_strip;
  along.positions[0] *= to_next_strip;
  along.positions[WindowPlan::strip_number] = 1;
}

/// What a convolution and a pooling have in common.
struct Geometry {
  Geometry(const sdk::Invocation& call, sdk::Preparation& preparation, const sdk::Window& window,
           sdk::Operand weight) {
    const sdk::Operand x = call.operand(0);
    const sdk::Operand out = call.output();
    sdk::Axes axes = sdk::axes_of(out.shape(), {out, x});
    if (preparation.outputs_are_free()) {
      sdk::choose_output_strides(preparation, out, sdk::strides_like(out.shape(), x), axes);
    }
    channels = axes[1];
    pixels.push_back({axes[0]});
    for (size_t i = 0; i < window.size(); ++i) {
      const sdk::WindowAxis& along = window[i];
      const auto axis = static_cast<int64_t>(i) + sdk::first_spatial_axis;
      const size_t slot = WindowPlan::axes - window.size() + i;
      const int64_t x_stride = sdk::byte_stride(x, axis);
      const int64_t weight_stride = weight ? sdk::byte_stride(weight, axis) : 0;
      taps[slot] = {static_cast<int>(along.taps),
                    along.dilation,
                    along.pad_before,
                    along.inputs,
                    along.pad_after,
                    along.dilation * x_stride,
                    weight_stride};
      origin -= along.pad_before * x_stride;
      longest = std::max(longest, along.pad_before + along.inputs + along.pad_after);

      Movement& pixel = pixels.emplace_back(Movement{axes[axis]});
      pixel.offsets.strides[Layout::a] = along.stride * x_stride;
      pixel.positions[slot] = along.stride;
      Movement& tap = terms.emplace_back(Movement{{along.taps}});
      tap.offsets.strides[Layout::a] = along.dilation * x_stride;
      tap.offsets.strides[Layout::b] = weight_stride;
      tap.positions[slot] = along.dilation;
    }
  }

  /// The first spatial axis that fills half a strip, or else the longest axis of the pixels.
  size_t strip_axis() const {
    size_t best = 0;
    for (size_t axis = 0; axis < pixels.size(); ++axis) {
      const int64_t extent = pixels[axis].offsets.extent;
      const bool is_spatial = pixels[axis].positions != sdk::Offsets{};
      if (is_spatial && 2 * extent >= WindowPlan::strip_width) return axis;
      if (extent > pixels[best].offsets.extent) best = axis;
    }
    return best;
  }

  /// `others` are the output's axes besides the pixels.
  WindowPlan direct_plan(const sdk::Axes& others, DType dtype) const {
    WindowPlan plan;
    std::ranges::copy(taps, plan.taps);
    Movements outputs = pixels;
    const size_t axis = strip_axis();
    for (size_t slot = 1; slot < WindowPlan::axes; ++slot) {
      if (pixels[axis].positions[slot] == 0) continue;
      std::swap(plan.taps[0], plan.taps[slot]);
      for (Movement& one : outputs) std::swap(one.positions[0], one.positions[slot]);
    }
    for (const sdk::Axis& other : others) outputs.push_back({other});

    const int64_t stride = std::abs(outputs[axis].offsets.strides[Layout::out]);
    const bool is_innermost = std::ranges::none_of(outputs, [&](const Movement& one) {
      return one.offsets.extent > 1 && std::abs(one.offsets.strides[Layout::out]) < stride;
    });
    cut_into_strips(outputs[axis], is_innermost, plan);
    sort_by_stride(outputs, Layout::out);
    plan.strips = decltype(plan.strips)(offsets_of(outputs));
    plan.positions = decltype(plan.positions)(positions_of(outputs));
    plan.origin = origin;
    plan.dtype = dtype;
    plan.grid = one_thread_each(plan.strips.size());
    return plan;
  }

  Movements pixels;    ///< The batch and the spatial axes of the output.
  Movements terms;     ///< The axes of the window.
  sdk::Axis channels;  ///< Of the output, with the strides of the output and of x.
  WindowPlan::Taps taps[WindowPlan::axes];  ///< The last ones are the spatial axes that exist.
  int64_t origin = 0;
  int64_t longest = 0;  ///< The largest extent of the padded image.
};

Padding padding_of(const Geometry& geometry) {
  Padding padding;
  padding.exists = std::ranges::any_of(geometry.taps, [](const WindowPlan::Taps& taps) {
    return taps.pad_before != 0 || taps.pad_after != 0;
  });
  if (!padding.exists) return padding;
  const sdk::Axis terms = sdk::LoopNest(positions_of(geometry.terms)).take_innermost();
  if (terms.strides == sdk::Offsets{}) padding.terms_per_tap = terms.extent;
  padding.row_positions = decltype(padding.row_positions)(positions_of(geometry.pixels));
  padding.term_positions = decltype(padding.term_positions)(positions_of(geometry.terms));
  for (int axis = 0; axis < Padding::axes; ++axis) {
    padding.before[axis] = static_cast<uint32_t>(geometry.taps[axis].pad_before);
    padding.extents[axis] = static_cast<uint32_t>(geometry.taps[axis].inputs);
  }
  padding.origin = geometry.origin;
  return padding;
}

template <class Args>
std::unique_ptr<sdk::Prepared> prepare_conv(const Args& args, sdk::Preparation& preparation,
                                            const Epilogue& epilogue,
                                            std::optional<int64_t> weight_group_stride = {}) {
  const sdk::Operand weight = args.weight();
  const DType dtype = args.x().dtype();
  Geometry geometry(args, preparation,
                    sdk::window_of(args, weight.shape().subspan(sdk::first_spatial_axis)), weight);

  sdk::Axis channels{weight.extent(1)};
  channels.strides[Layout::a] = sdk::byte_stride(args.x(), 1);
  channels.strides[Layout::b] = sdk::byte_stride(weight, 1);
  sdk::Axis filters{weight.extent(0) / args.groups()};
  filters.strides[Layout::out] = geometry.channels.strides[Layout::out];
  filters.strides[Layout::addend] =
      args.bias() ? sdk::byte_stride(args.bias(), 0) : static_cast<int64_t>(size_of(dtype));
  filters.strides[Layout::b] = sdk::byte_stride(weight, 0);
  sdk::Axis groups{args.groups()};
  sdk::advance(groups.strides, filters, filters.extent);
  groups.strides[Layout::a] = channels.extent * channels.strides[Layout::a];
  if (weight_group_stride) groups.strides[Layout::b] = *weight_group_stride;

  geometry.terms.insert(geometry.terms.begin(), {channels});
  sort_by_stride(geometry.terms, Layout::a);
  sort_by_stride(geometry.pixels, Layout::out);
  const Layout layout{{groups}, offsets_of(geometry.pixels), offsets_of(geometry.terms), filters};
  if (fills_tiles(layout) && geometry.longest < Padding::limit) {
    return prepare_tiled_product(layout, args, preparation, epilogue, padding_of(geometry));
  }

  WindowPlan plan = geometry.direct_plan({groups, filters}, dtype);
  plan.channels = channels.extent;
  plan.channel_strides = Offsets<4>(channels.strides);
  plan.epilogue = epilogue;
  return planned(plan, direct_conv_launcher(dtype));
}

template <class Args>
Epilogue conv_epilogue(const Args& args, sdk::Preparation& preparation) {
  const sdk::Operand out = args.out();
  const std::vector<int64_t> strides = preparation.outputs_are_free()
                                           ? sdk::strides_like(out.shape(), args.x())
                                           : out.strides().to_vector();
  return fused_epilogue(args, preparation, strides, static_cast<Activation>(args.activation()));
}

}  // namespace

std::unique_ptr<sdk::Prepared> prepare_strided_conv(const sdk::ConvArgs& args,
                                                    int64_t weight_group_stride,
                                                    uint64_t& workspace_bytes) {
  od_preparation answer{};
  sdk::Preparation preparation(&answer);
  auto kernel = prepare_conv(args, preparation, {.has_addend = static_cast<bool>(args.bias())},
                             weight_group_stride);
  workspace_bytes = answer.workspace_bytes;
  return kernel;
}

namespace kernels {

std::unique_ptr<sdk::Prepared> conv(const sdk::ConvArgs& args, sdk::Preparation& preparation) {
  return prepare_conv(args, preparation, {.has_addend = static_cast<bool>(args.bias())});
}

std::unique_ptr<sdk::Prepared> fused_conv(const sdk::FusedConvArgs& args,
                                          sdk::Preparation& preparation) {
  return prepare_conv(args, preparation, conv_epilogue(args, preparation));
}

std::unique_ptr<sdk::Prepared> fused_conv_affine(const sdk::FusedConvAffineArgs& args,
                                                 sdk::Preparation& preparation) {
  // One offset serves all four vectors.
  bool are_dense = true;
  for (const sdk::Operand values : {args.bias(), args.pre_shift(), args.scale(), args.shift()}) {
    if (!values || values.extent(0) == 1 || values.stride(0) == 1) continue;
    preparation.request_strides(values, {1});
    are_dense = false;
  }
  Epilogue epilogue = conv_epilogue(args, preparation);
  if (!are_dense) sdk::decline("the bias, the pre_shift, the scale or the shift is not dense");
  epilogue.affine_argument = sdk::FusedConvAffineArgs::pre_shift_index;
  return prepare_conv(args, preparation, epilogue);
}

std::unique_ptr<sdk::Prepared> max_pool(const sdk::MaxPoolArgs& args,
                                        sdk::Preparation& preparation) {
  const Geometry geometry(args, preparation, sdk::window_of(args, args.window()), {});
  const DType dtype = args.x().dtype();
  return planned(geometry.direct_plan({geometry.channels}, dtype), max_pool_launcher(dtype));
}

std::unique_ptr<sdk::Prepared> avg_pool(const sdk::AvgPoolArgs& args,
                                        sdk::Preparation& preparation) {
  const Geometry geometry(args, preparation, sdk::window_of(args, args.window()), {});
  WindowPlan plan = geometry.direct_plan({geometry.channels}, args.x().dtype());
  plan.counts_pads = args.count_pads();
  return planned(plan, avg_pool_launcher(plan.dtype));
}

}  // namespace kernels
}  // namespace opdock::gpu
