// conv_weight_gradient as a product. Rows are the channels and taps, columns the filters, and terms
// the places of the gradient and the samples.
//
// The panel kernel wants long dense runs of terms in a, and the lines of an image may be short. So
// x is copied with its samples innermost, and each tap reads that copy where it lies. No im2col is
// made. The depthwise and the planar kernel below have ways of their own.
#include <algorithm>
#include <cstring>
#include <optional>

#include "convolution/padded_input.hpp"
#include "convolution/planar_product.hpp"
#include "kernels/training.hpp"
#include "layout/strided_copy.hpp"
#include "layout/wishes.hpp"
#include "machine/cache_line.hpp"
#include "matrix/panel_product.hpp"
#include "window/window.hpp"

namespace opdock::cpu {
namespace {

constexpr int64_t float_bytes = sizeof(float);

/// x as [channels, outer spatial axes..., phases, places, batch]. The outer axes are padded with
/// zeros. The last is not, and is split by the phases of its stride, so that a tap's inputs along
/// it are neighbours.
class BatchLastInput {
 public:
  BatchLastInput(sdk::Operand x, const Window& window, int thread_budget) {
    const WindowAxis& last = window.back();
    const int64_t phases = std::min(last.stride, last.inputs);
    std::vector<int64_t> shape{x.extent(1)};
    for (size_t i = 0; i + 1 < window.size(); ++i)
      shape.push_back(window[i].pad_before + window[i].inputs + window[i].pad_after);
    shape.insert(shape.end(), {phases, ceil_div(last.inputs, last.stride), x.extent(0)});
    steps_ = row_major_strides(shape);
    for (int64_t& step : steps_) step *= float_bytes;
    bytes_ = in_whole_cache_lines(shape[0] * steps_[0]);

    Axes axes = axes_of(x.shape(), {sdk::Operand(), x});
    axes[0].strides[0] = float_bytes;
    axes[1].strides[0] = channel_step();
    int64_t origin = 0;
    for (size_t i = 0; i + 1 < window.size(); ++i) {
      axes[first_spatial_axis + i].strides[0] = outer_step(i);
      origin += window[i].pad_before * outer_step(i);
      has_padding_ = has_padding_ || window[i].pad_before + window[i].pad_after != 0;
    }
    const int64_t source_step = axes.back().strides[1];
    for (int64_t phase = 0; phase < phases; ++phase) {
      axes.back() = {ceil_div(last.inputs - phase, last.stride),
                     {place_step(), last.stride * source_step}};
      phases_.push_back(
          {{axes, DType::f32, thread_budget}, origin + phase * phase_step(), phase * source_step});
    }
  }

  // In bytes.
  int64_t channel_step() const { return steps_[0]; }
  int64_t outer_step(size_t axis) const { return steps_[1 + axis]; }
  int64_t phase_step() const { return steps_[steps_.size() - 3]; }
  int64_t place_step() const { return steps_[steps_.size() - 2]; }
  int64_t bytes() const { return bytes_; }

  void fill(std::byte* copy, const std::byte* x) const {
    if (has_padding_) std::memset(copy, 0, bytes_);
    for (const Phase& phase : phases_) phase.copy.run(copy + phase.target, x + phase.source);
  }

 private:
  struct Phase {
    StridedCopy copy;
    int64_t target;
    int64_t source;
  };

  std::vector<int64_t> steps_;
  int64_t bytes_;
  bool has_padding_ = false;
  std::vector<Phase> phases_;
};

/// The gradient of some channels of each group. The sums lie as [groups, channels, taps, filters],
/// so they are transposed, while they are in the cache.
struct ChannelBlock {
  ChannelBlock(const sdk::ConvWeightGradientArgs& args, const Window& window,
               const BatchLastInput& input, int64_t channels)
      : sum_bytes(in_whole_cache_lines(args.out().element_count() / args.out().extent(1) *
                                       channels * float_bytes)),
        product(layout_of(args, input, channels), true, args.threads(),
                parts_of(args, window, input, channels)),
        transposition(transposition_of(args, channels), DType::f32, args.threads()) {}

  int64_t sum_bytes;
  PanelProduct product;
  StridedCopy transposition;

 private:
  using Args = sdk::ConvWeightGradientArgs;

  static int64_t filters_of(const Args& args) { return args.out().extent(0) / args.groups(); }

  static ProductLayout layout_of(const Args& args, const BatchLastInput& input, int64_t channels) {
    const sdk::Operand gradient = args.gradient();
    const int64_t filters = filters_of(args);
    const int64_t rows = channels * element_count(args.window());
    ProductLayout layout;
    layout.rows = {Axis{rows}};
    layout.columns = {filters, product_steps(float_bytes, 0, byte_stride(gradient, 1))};
    layout.batches = {{args.groups(), product_steps(rows * filters * float_bytes,
                                                    args.out().extent(1) * input.channel_step(),
                                                    filters * byte_stride(gradient, 1))}};
    for (int64_t axis = first_spatial_axis; axis < gradient.rank(); ++axis)
      layout.depth.push_back(
          {gradient.extent(axis), product_steps(0, 0, byte_stride(gradient, axis))});
    layout.depth.push_back({gradient.extent(0), product_steps(0, 0, byte_stride(gradient, 0))});
    return layout;
  }

  /// One for each tap along the last axis, with the terms for which it lies within x.
  static std::vector<ProductPart> parts_of(const Args& args, const Window& window,
                                           const BatchLastInput& input, int64_t channels) {
    const WindowAxis& last = window.back();
    const int64_t batch = args.x().extent(0);
    const int64_t row_bytes = filters_of(args) * float_bytes;
    ProductPart outer;
    int64_t taps = element_count(args.window());
    int64_t terms = args.gradient().element_count() / args.gradient().extent(1);
    outer.rows.push_back({channels, product_steps(taps * row_bytes, input.channel_step(), 0)});
    for (size_t i = 0; i + 1 < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      taps /= axis.taps;
      terms /= axis.outputs;
      outer.rows.push_back(
          {axis.taps, product_steps(taps * row_bytes, axis.dilation * input.outer_step(i), 0)});
      outer.depth.push_back(
          {axis.outputs, product_steps(0, axis.stride * input.outer_step(i), terms)});
    }
    std::vector<ProductPart> parts(last.taps, outer);
    for (int64_t tap = 0; tap < last.taps; ++tap) {
      const int64_t shift = tap * last.dilation - last.pad_before;
      const auto outputs_before = [&](int64_t place) {
        return std::min(ceil_div(std::max<int64_t>(place - shift, 0), last.stride), last.outputs);
      };
      const int64_t first = outputs_before(0);
      const int64_t count = outputs_before(last.inputs) - first;
      const int64_t place = count == 0 ? 0 : first * last.stride + shift;
      parts[tap].start = product_steps(
          tap * row_bytes,
          place % last.stride * input.phase_step() + place / last.stride * input.place_step(),
          first * batch);
      parts[tap].depth.push_back({count * batch, product_steps(0, float_bytes, 1)});
    }
    return parts;
  }

  static Axes transposition_of(const Args& args, int64_t channels) {
    const int64_t filters = filters_of(args);
    const int64_t rows = channels * element_count(args.window());
    const int64_t filter_step = byte_stride(args.out(), 0);
    return {{args.groups(), {filters * filter_step, rows * filters * float_bytes}},
            {filters, {filter_step, float_bytes}},
            {rows, {float_bytes, filters * float_bytes}}};
  }
};

class WeightGradientKernel final : public sdk::Prepared {
 public:
  WeightGradientKernel(const sdk::ConvWeightGradientArgs& args, const Window& window,
                       sdk::Preparation& preparation)
      : input_(args.x(), window, args.threads()),
        block_channels_(block_channels_for(args)),
        whole_(args, window, input_, block_channels_) {
    if (const int64_t rest = args.out().extent(1) % block_channels_; rest != 0)
      rest_.emplace(args, window, input_, rest);
    const ProductNeeds needs = whole_.product.needs();
    const ProductNeeds of_rest = rest_ ? rest_->product.needs() : ProductNeeds();
    panel_bytes_ = in_whole_cache_lines(needs.packed_bytes);
    preparation.request_workspace(input_.bytes() + panel_bytes_ + whole_.sum_bytes +
                                  std::max(needs.workspace_bytes, of_rest.workspace_bytes));
    preparation.add_prepared_bytes(needs.prepared_bytes + of_rest.prepared_bytes);
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvWeightGradientArgs args(call);
    std::byte* const x = call.workspace();
    std::byte* const panels = x + input_.bytes();
    std::byte* const sums = panels + panel_bytes_;
    input_.fill(x, args.x().data());
    whole_.product.pack(panels, args.gradient().data());
    const int64_t channels = args.out().extent(1);
    for (int64_t first = 0; first < channels; first += block_channels_) {
      const ChannelBlock& block = rest_ && first + block_channels_ > channels ? *rest_ : whole_;
      block.product.run({sums, x + first * input_.channel_step(), panels, nullptr, nullptr,
                         sums + whole_.sum_bytes});
      block.transposition.run(args.out().data() + first * byte_stride(args.out(), 1), sums);
    }
  }

 private:
  /// So many that a part has enough rows to pay for reading the panels.
  static int64_t block_channels_for(const sdk::ConvWeightGradientArgs& args) {
    constexpr int64_t rows = 96;
    const int64_t outer_taps = element_count(args.window()) / args.window().back();
    return std::min(ceil_div(rows, outer_taps), args.out().extent(1));
  }

  BatchLastInput input_;
  int64_t block_channels_;
  ChannelBlock whole_;
  std::optional<ChannelBlock> rest_;
  int64_t panel_bytes_ = 0;
};

/// Each filter has one channel, so the channels are the columns of both factors. It is the product
/// of a depthwise convolution, in which the outputs and the taps have traded places.
class DepthwiseGradientKernel final : public sdk::Prepared {
 public:
  DepthwiseGradientKernel(const Convolution& conv, sdk::Preparation& preparation)
      : input_(conv, conv.window),
        product_(traded(conv_layout(conv, input_.strides())), false, conv.thread_budget) {
    const ProductNeeds needs = product_.needs();
    preparation.request_workspace(input_.bytes() + needs.workspace_bytes);
    preparation.add_prepared_bytes(needs.prepared_bytes);
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvWeightGradientArgs args(call);
    input_.fill(call.workspace(), args.x().data());
    product_.run({args.out().data(), call.workspace(), args.gradient().data(), nullptr, nullptr,
                  call.workspace() + input_.bytes()});
  }

 private:
  static ProductLayout traded(ProductLayout layout) {
    const auto trade = [](Axis& axis) {
      std::swap(axis.strides[ProductLayout::out], axis.strides[ProductLayout::b]);
    };
    std::swap(layout.rows, layout.depth);
    std::ranges::for_each(layout.rows, trade);
    std::ranges::for_each(layout.depth, trade);
    trade(layout.columns);
    return layout;
  }

  PaddedInput input_;
  PanelProduct product_;
};

/// With one tap and row-major images, the planes of both factors are long runs of
/// terms already. The factor with more planes is read where it lies, and the other is packed.
class PlanarGradientKernel final : public sdk::Prepared {
 public:
  PlanarGradientKernel(const Convolution& conv, sdk::Preparation& preparation)
      : packs_x_(conv.channels() <= conv.filters()),
        product_(packs_x_ ? layout_of(conv.weight, 0, conv.out, conv.x)
                          : layout_of(conv.weight, 1, conv.x, conv.out),
                 false, conv.thread_budget) {
    const ProductNeeds needs = product_.needs();
    preparation.request_workspace(needs.workspace_bytes);
    preparation.add_prepared_bytes(needs.prepared_bytes);
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvWeightGradientArgs args(call);
    const std::byte* a = args.gradient().data();
    const std::byte* b = args.x().data();
    if (!packs_x_) std::swap(a, b);
    product_.run({args.out().data(), a, b, nullptr, nullptr, call.workspace()});
  }

 private:
  /// `row_axis` is that of `out` which counts the planes of a.
  static ProductLayout layout_of(sdk::Operand out, int64_t row_axis, sdk::Operand a,
                                 sdk::Operand b) {
    const int64_t pixels = element_count(a.shape().subspan(first_spatial_axis));
    ProductLayout layout;
    layout.rows = {{a.extent(1), product_steps(byte_stride(out, row_axis), byte_stride(a, 1), 0)}};
    layout.columns = {b.extent(1),
                      product_steps(byte_stride(out, 1 - row_axis), 0, byte_stride(b, 1))};
    layout.depth = {{a.extent(0), product_steps(0, byte_stride(a, 0), byte_stride(b, 0))},
                    {pixels, product_steps(0, float_bytes, float_bytes)}};
    return layout;
  }

  bool packs_x_;
  PanelProduct product_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> conv_weight_gradient(const sdk::ConvWeightGradientArgs& args,
                                                    sdk::Preparation& preparation) {
  const sdk::Operand gradient = args.gradient();
  Window window = sdk::window_of(args, args.window());
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    axis.outputs = gradient.shape()[first_spatial_axis + i];
    if (axis.pad_before + axis.pad_after > 2 * axis.inputs + 16)
      sdk::decline("it is mostly padding");
  }
  if (args.x().element_count() == 0 || gradient.element_count() == 0)
    sdk::decline("it has no terms");
  const Convolution conv{.x = args.x(),
                         .weight = args.out(),
                         .bias_stride = 0,
                         .out = gradient,
                         .out_strides = gradient.strides().to_vector(),
                         .window = window,
                         .groups = args.groups(),
                         .activation = Activation::none,
                         .thread_budget = args.threads()};
  // The filters of a group lie side by side in a vector, which a few cannot fill.
  constexpr int64_t few_filters = 8;
  if (conv.filters() < few_filters && !conv.is_depthwise()) sdk::decline("a group has few filters");
  // More would not stay in the cache, since that kernel does not go through them in blocks.
  constexpr int64_t most_packed_planes = 64;
  if (suits_planar_product(conv) && std::min(conv.channels(), conv.filters()) <= most_packed_planes)
    return std::make_unique<PlanarGradientKernel>(conv, preparation);
  Wishes wishes(preparation);
  wishes.ask_unless_dense(gradient, 1, channels_last_strides(gradient.shape()));
  wishes.ask_for_row_major(args.out());
  wishes.decline_if_any();
  if (conv.is_depthwise()) return std::make_unique<DepthwiseGradientKernel>(conv, preparation);
  return std::make_unique<WeightGradientKernel>(args, window, preparation);
}

}  // namespace kernels
}  // namespace opdock::cpu
