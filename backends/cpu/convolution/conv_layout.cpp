#include "convolution/conv_layout.hpp"

#include <algorithm>
#include <numeric>

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

/// In bytes. An extent of 1 may have any stride, and is given 0.
int64_t step_along(int64_t extent, int64_t stride) {
  return extent <= 1 ? 0 : stride * static_cast<int64_t>(sizeof(float));
}

/// Likewise for x. Without elements it may have no memory to step through.
int64_t input_step(const Convolution& conv, int64_t extent, int64_t stride) {
  return conv.x.element_count() == 0 ? 0 : step_along(extent, stride);
}

/// The output's axes, along which a and b have yet to move.
Axes result_axes(const Convolution& conv) {
  Axes axes = axes_of(conv.out.shape(), {sdk::Operand(), sdk::Operand(), conv.addend});
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].strides[Layout::out] = step_along(axes[i].extent, conv.out_strides[i]);
  }
  axes[1].strides[Layout::bias] = conv.bias_stride;
  return axes;
}

Axis depth_axis(int64_t extent, int64_t a_stride, int64_t b_stride) {
  Axis axis{extent};
  axis.strides[Layout::a] = a_stride;
  axis.strides[Layout::b] = b_stride;
  return axis;
}

/// Evenly spaced outputs along one axis whose windows have the same taps within the input.
struct Span {
  int64_t first_output;
  int64_t outputs;
  int64_t first_tap;
  int64_t taps;
  /// What the first tap of the first output reads.
  int64_t first_input = 0;
};

/// How far apart the outputs and the taps of a span are, and the inputs that they read.
struct SpanSteps {
  int64_t output;
  int64_t tap;
  int64_t input_by_output;
  int64_t input_by_tap;
};

SpanSteps steps_along(const WindowAxis& axis, bool is_transposed) {
  if (!is_transposed) return {1, 1, axis.stride, axis.dilation};
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  return {axis.stride, axis.stride / common, 1, -axis.dilation / common};
}

std::vector<Span> spans_along(const WindowAxis& axis, int64_t most) {
  std::vector<Span> spans;
  for (int64_t output = 0; output < axis.outputs && std::ssize(spans) <= most;) {
    const int64_t start = output * axis.stride - axis.pad_before;
    const int64_t first = start >= 0 ? 0 : (-start - 1) / axis.dilation + 1;
    const int64_t end = start >= axis.inputs
                            ? 0
                            : std::min(axis.taps, (axis.inputs - 1 - start) / axis.dilation + 1);
    Span span = first < end ? Span{output, 1, first, end - first, start + first * axis.dilation}
                            : Span{output, 1, 0, 0};
    if (span.taps == axis.taps) {
      const int64_t room = axis.inputs - 1 - start - (axis.taps - 1) * axis.dilation;
      span.outputs = std::min(room / axis.stride + 1, axis.outputs - output);
    }
    output += span.outputs;
    if (!spans.empty() && spans.back().first_tap == span.first_tap &&
        spans.back().taps == span.taps) {
      spans.back().outputs += span.outputs;
    } else {
      spans.push_back(span);
    }
  }
  return spans;
}

/// Outputs that are a stride apart have the same phase: they meet the same few taps, and are an
/// ordinary convolution with those in reverse order.
std::vector<Span> transposed_spans_along(const WindowAxis& axis, int64_t most) {
  const SpanSteps steps = steps_along(axis, true);
  std::vector<Span> spans;
  const int64_t phases = std::min(axis.stride, axis.outputs);
  for (int64_t phase = 0; phase < phases && std::ssize(spans) <= most; ++phase) {
    const int64_t outputs = (axis.outputs - 1 - phase) / axis.stride + 1;
    const auto reach_of = [&](int64_t tap) {
      return phase + axis.pad_before - tap * axis.dilation;
    };
    int64_t last = axis.taps - 1;
    while (last >= 0 && reach_of(last) % axis.stride != 0) --last;
    if (last < 0) {
      spans.push_back({phase, outputs, 0, 0});
      continue;
    }
    const WindowAxis reversed{.inputs = axis.inputs,
                              .outputs = outputs,
                              .taps = last / steps.tap + 1,
                              .dilation = -steps.input_by_tap,
                              .pad_before = -reach_of(last) / axis.stride};
    for (const Span& span : spans_along(reversed, most)) {
      spans.push_back({phase + span.first_output * axis.stride, span.outputs,
                       last - (span.first_tap + span.taps - 1) * steps.tap, span.taps,
                       span.first_input + (span.taps - 1) * reversed.dilation});
    }
  }
  return spans;
}

}  // namespace

ProductLayout conv_layout(const Convolution& conv, Ints x_strides) {
  const Axes result = result_axes(conv);
  const int64_t channel_step = input_step(conv, conv.x.extent(1), x_strides[1]);
  Layout layout;
  layout.activation = conv.activation;
  layout.columns = result[1];
  const int64_t weight_channel_step = byte_stride(conv.weight, conv.is_transposed ? 0 : 1);
  layout.columns.strides[Layout::b] = byte_stride(conv.weight, conv.is_transposed ? 1 : 0);
  if (conv.is_depthwise()) {
    layout.columns.strides[Layout::a] = channel_step;
    layout.columns.strides[Layout::b] = byte_stride(conv.weight, 0);
  } else if (conv.groups > 1) {
    layout.columns.extent = conv.filters();
    Axis& groups = layout.batches.emplace_back(Axis{conv.groups});
    advance(groups.strides, layout.columns, conv.filters());
    groups.strides[Layout::a] = conv.channels() * channel_step;
    if (conv.is_transposed) groups.strides[Layout::b] = conv.channels() * weight_channel_step;
  }
  layout.rows = {result[0]};
  layout.rows[0].strides[Layout::a] = input_step(conv, conv.x.extent(0), x_strides[0]);
  int64_t spatial = first_spatial_axis;
  for (const WindowAxis& axis : conv.window) {
    const int64_t step =
        input_step(conv, axis.pad_before + axis.inputs + axis.pad_after, x_strides[spatial]);
    layout.rows.emplace_back(result[spatial]).strides[Layout::a] =
        axis.outputs == 1 ? 0 : axis.stride * step;
    layout.depth.push_back(depth_axis(axis.taps, axis.taps == 1 ? 0 : axis.dilation * step,
                                      byte_stride(conv.weight, spatial)));
    ++spatial;
  }
  layout.depth.push_back(depth_axis(conv.channels(), channel_step, weight_channel_step));
  return layout;
}

std::vector<ProductPart> conv_parts(const Convolution& conv, Ints x_strides, int64_t most) {
  const Axes result = result_axes(conv);
  std::vector<ProductPart> parts(1);
  parts[0].rows = {result[0]};
  parts[0].rows[0].strides[Layout::a] = input_step(conv, conv.x.extent(0), x_strides[0]);
  int64_t spatial = first_spatial_axis;
  for (const WindowAxis& axis : conv.window) {
    const std::vector<Span> spans =
        conv.is_transposed ? transposed_spans_along(axis, most) : spans_along(axis, most);
    const SpanSteps steps = steps_along(axis, conv.is_transposed);
    if (std::ssize(parts) * std::ssize(spans) > most) return {};
    const int64_t step = input_step(conv, axis.inputs, x_strides[spatial]);
    const int64_t tap_terms =
        element_count(conv.weight.shape().subspan(spatial + 1)) * conv.channels();
    std::vector<ProductPart> finer;
    finer.reserve(parts.size() * spans.size());
    for (const ProductPart& coarse : parts) {
      for (const Span& span : spans) {
        ProductPart& part = finer.emplace_back(coarse);
        advance(part.start, result[spatial], span.first_output);
        Axis& rows = part.rows.emplace_back(Axis{span.outputs});
        if (span.outputs > 1) advance(rows.strides, result[spatial], steps.output);
        part.depth.push_back(span.taps <= 1 ? depth_axis(span.taps, 0, tap_terms)
                                            : depth_axis(span.taps, steps.input_by_tap * step,
                                                         steps.tap * tap_terms));
        if (span.taps == 0) continue;
        if (span.outputs > 1) rows.strides[Layout::a] = steps.input_by_output * step;
        part.start[Layout::a] += span.first_input * step;
        part.start[Layout::b] += span.first_tap * tap_terms;
      }
    }
    parts = std::move(finer);
    ++spatial;
  }
  for (ProductPart& part : parts) {
    part.depth.push_back(
        depth_axis(conv.channels(), input_step(conv, conv.channels(), x_strides[1]), 1));
  }
  return parts;
}

}  // namespace opdock::cpu
