// conv_transpose as plain convolutions. Along an axis, outputs that are a stride apart form a
// phase: the same taps reach all of them, from neighbouring inputs. So each phase is a convolution
// with a stride of 1 and those taps in reverse, and no zero is ever multiplied between inputs.
#include <numeric>
#include <opdock/sdk/window.hpp>

#include "kernels/window.hpp"
#include "kernels/window/window.hpp"
#include "runtime/platform.hpp"

namespace opdock::gpu {
namespace {

/// A part of an operand, which takes its memory from that of each call.
class OperandPart {
 public:
  OperandPart(sdk::Operand whole, Ints whole_strides)
      : shape(whole.shape().to_vector()), strides(whole_strides.to_vector()) {}

  od_operand of(sdk::Operand whole) const {
    od_operand part = *whole.raw();
    part.shape = shape.data();
    part.strides = strides.data();
    part.offset += static_cast<uint64_t>(first_ * sdk::element_size(whole));
    return part;
  }

  void slice(size_t axis, int64_t start, int64_t count, int64_t step) {
    // An axis of one element may have any stride.
    if (shape[axis] == 1 || count == 0) strides[axis] = 0;
    first_ += start * strides[axis];
    shape[axis] = count;
    strides[axis] = count > 1 ? strides[axis] * step : 0;
  }

  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

 private:
  int64_t first_ = 0;
};

class Phase {
 public:
  /// `number` counts the phases of all axes together.
  Phase(const sdk::ConvTransposeArgs& args, const sdk::Window& window, Ints out_strides,
        int64_t number)
      : x_(args.x(), args.x().strides()),
        weight_(args.weight(), args.weight().strides()),
        out_(args.out(), out_strides),
        strides_(window.size(), 1),
        pads_(2 * window.size()),
        dilations_(window.size()) {
    const int64_t channels = args.weight().extent(0) / args.groups();
    weight_.shape[0] = args.out().extent(1);
    weight_.shape[1] = channels;
    std::swap(weight_.strides[0], weight_.strides[1]);
    if (args.weight().extent(1) == 1) weight_.strides[0] = 0;
    for (size_t i = 0; i < window.size(); ++i) {
      const int64_t phases = std::min(window[i].stride, window[i].outputs);
      cut_axis(window[i], i, number % phases);
      number /= phases;
    }
    as_conv(args, [&](const sdk::ConvArgs& conv) {
      kernel_ = prepare_strided_conv(conv, channels * sdk::byte_stride(args.weight(), 0),
                                     workspace_bytes_);
    });
  }

  uint64_t workspace_bytes() const { return workspace_bytes_; }

  void run(const sdk::ConvTransposeArgs& args) const {
    as_conv(args, [&](const sdk::ConvArgs& conv) { kernel_->run(conv); });
  }

 private:
  void cut_axis(const sdk::WindowAxis& along, size_t i, int64_t phase) {
    const size_t axis = sdk::first_spatial_axis + i;
    const int64_t outputs = sdk::ceil_div(along.outputs - phase, along.stride);
    out_.slice(axis, phase, outputs, along.stride);

    // Tap t brings input (position - t * dilation) / stride to the phase's first output.
    const int64_t position = phase + along.pad_before;
    const int64_t common = std::gcd(along.stride, along.dilation);
    const int64_t period = along.stride / common;
    int64_t tap = along.taps - 1;
    while (tap >= 0 && (position - tap * along.dilation) % along.stride != 0) --tap;
    const int64_t taps = tap < 0 ? 0 : tap / period + 1;
    weight_.slice(axis, tap, taps, -period);
    dilations_[i] = along.dilation / common;

    const int64_t first_input = tap < 0 ? 0 : (position - tap * along.dilation) / along.stride;
    const int64_t skipped = std::clamp<int64_t>(first_input, 0, along.inputs);
    x_.slice(axis, skipped, along.inputs - skipped, 1);
    pads_[i] = std::max<int64_t>(-first_input, 0);
    pads_[strides_.size() + i] =
        std::max<int64_t>(outputs + (taps - 1) * dilations_[i] - pads_[i] - x_.shape[axis], 0);
  }

  template <class Use>
  void as_conv(const sdk::ConvTransposeArgs& args, Use use) const {
    const od_operand x = x_.of(args.x());
    const od_operand weight = weight_.of(args.weight());
    const od_operand out = out_.of(args.out());
    const auto list = [](Ints values) { return od_box_ints(values.data(), values.count()); };
    const od_value arguments[] = {od_box_operand(&x),
                                  od_box_operand(&weight),
                                  args.raw()->args[sdk::ConvTransposeArgs::bias_index],
                                  list(strides_),
                                  list(pads_),
                                  list(dilations_),
                                  od_box_int(args.groups())};
    const od_operand* output = &out;
    od_invocation call = *args.raw();
    call.args = arguments;
    call.arg_count = std::size(arguments);
    call.outputs = &output;
    use(sdk::ConvArgs(&call));
  }

  OperandPart x_;
  OperandPart weight_;
  OperandPart out_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> pads_;
  std::vector<int64_t> dilations_;
  std::unique_ptr<sdk::Prepared> kernel_;
  uint64_t workspace_bytes_ = 0;
};

struct TransposedConvolution final : sdk::Prepared {
  void run(const sdk::Invocation& call) const override {
    for (const Phase& phase : phases) phase.run(sdk::ConvTransposeArgs(call.raw()));
  }

  std::vector<Phase> phases;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::conv_transpose(const sdk::ConvTransposeArgs& args,
                                                       sdk::Preparation& preparation) {
  constexpr int64_t most_phases = 64;
  // The decomposition has a matrix product and a sum for each tap. From about here on, the
  // libraries' faster products outweigh those launches and passes.
  constexpr double large_product = 1 << 28;
  const double work_of_tap =
      static_cast<double>(args.x().element_count()) * static_cast<double>(args.weight().extent(1));
  if (work_of_tap >= large_product && args.groups() == 1 && !platform::library_kernels().empty())
    sdk::decline("its taps are large enough for a library's products");

  const sdk::Window window =
      sdk::window_of(args, args.weight().shape().subspan(sdk::first_spatial_axis));
  int64_t count = 1;
  for (const sdk::WindowAxis& along : window) count *= std::min(along.stride, along.outputs);
  if (count > most_phases)
    sdk::decline("its strides make over " + std::to_string(most_phases) + " phases");

  std::vector<int64_t> strides = args.out().strides().to_vector();
  if (preparation.outputs_are_free()) {
    strides = sdk::strides_like(args.out().shape(), args.x());
    preparation.request_strides(args.out(), strides);
  }
  auto convolution = std::make_unique<TransposedConvolution>();
  convolution->phases.reserve(count);
  // The phases run one after another, so they share a workspace.
  uint64_t workspace_bytes = 0;
  for (int64_t number = 0; number < count; ++number) {
    const Phase& phase = convolution->phases.emplace_back(args, window, strides, number);
    workspace_bytes = std::max(workspace_bytes, phase.workspace_bytes());
  }
  preparation.request_workspace(workspace_bytes);
  preparation.add_prepared_bytes(count * sizeof(TiledProductPlan));
  return convolution;
}

}  // namespace opdock::gpu
