#include "window/pool_boxes.hpp"

#include <algorithm>
#include <utility>

namespace opdock::cpu {

std::vector<PoolSpan> pool_spans(const WindowAxis& axis, Pooling pooling) {
  std::vector<PoolSpan> spans;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const int64_t start = output * axis.stride - axis.pad_before;
    const auto taps_before = [&](int64_t input) {
      return input <= start ? 0 : std::min(axis.taps, (input - start - 1) / axis.dilation + 1);
    };
    const int64_t first = taps_before(0);
    const int64_t taps = taps_before(axis.inputs) - first;
    const int64_t counted =
        pooling == Pooling::mean_with_pads ? taps_before(axis.inputs + axis.pad_after) : taps;
    if (spans.empty() || spans.back().first_tap != first || spans.back().taps != taps ||
        spans.back().counted != counted) {
      spans.push_back({output, 0, first, taps, counted});
    }
    ++spans.back().outputs;
  }
  return spans;
}

void decline_large_window(Ints window) {
  constexpr int64_t most_taps = 64;
  if (std::ranges::max(window) > most_taps || element_count(window) > most_taps)
    sdk::decline("a window of over 64 taps is pooled faster one axis at a time");
}

std::vector<PoolBox> pool_boxes(const Window& window, Pooling pooling, const Axes& axes) {
  std::vector<PoolBox> boxes{{Axes(axes.begin(), axes.begin() + first_spatial_axis), {0}}};
  size_t spatial = first_spatial_axis;
  for (const WindowAxis& axis : window) {
    const int64_t out_step = axes[spatial].strides[pool_out];
    const int64_t x_step = axes[spatial++].strides[pool_x];
    std::vector<PoolBox> split;
    for (const PoolSpan& span : pool_spans(axis, pooling)) {
      for (PoolBox box : boxes) {
        box.outputs.push_back(
            {span.outputs, {out_step, span.outputs > 1 ? axis.stride * x_step : 0}});
        for (const int64_t shift : std::exchange(box.shifts, {})) {
          for (int64_t tap = 0; tap < span.taps; ++tap)
            box.shifts.push_back(shift + tap * axis.dilation * x_step);
        }
        box.origin[pool_out] += span.first_output * out_step;
        if (pooling != Pooling::max) box.counted *= span.counted;
        if (span.taps > 0)
          box.origin[pool_x] +=
              (span.first_output * axis.stride - axis.pad_before + span.first_tap * axis.dilation) *
              x_step;
        split.push_back(std::move(box));
      }
    }
    boxes = std::move(split);
  }
  return boxes;
}

}  // namespace opdock::cpu
