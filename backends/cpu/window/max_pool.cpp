// Max pooling, as the elementwise maximum of x shifted by each tap. oneDNN's would drop NaN.
#include <algorithm>

#include "elementwise/functor.hpp"
#include "kernels/window.hpp"
#include "layout/stage.hpp"
#include "layout/tiling.hpp"
#include "machine/threads.hpp"
#include "window/window.hpp"

namespace opdock::cpu {
namespace {

enum : size_t { out_operand, x_operand };

constexpr int64_t tile_capacity = 1024;

/// Neighbouring outputs along one axis, for all of which the same taps lie inside x. The
/// rule has refused any window with none.
struct Span {
  int64_t first_output;
  int64_t outputs;
  int64_t first_tap;
  int64_t taps;
};

std::vector<Span> spans_of(const WindowAxis& axis) {
  std::vector<Span> spans;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const int64_t start = output * axis.stride - axis.pad_before;
    const auto taps_before = [&](int64_t input) {
      return input <= start ? 0 : std::min(axis.taps, (input - start - 1) / axis.dilation + 1);
    };
    const int64_t first = taps_before(0);
    const int64_t taps = taps_before(axis.inputs) - first;
    if (spans.empty() || spans.back().first_tap != first || spans.back().taps != taps) {
      spans.push_back({output, 0, first, taps});
    }
    ++spans.back().outputs;
  }
  return spans;
}

/// A box of outputs with one set of taps: a corner, an edge or the interior.
struct Box {
  Axes outputs;
  Axes taps;
  Offsets origin{};
};

std::vector<Box> boxes_of(const sdk::MaxPoolArgs& args, const Axes& axes) {
  std::vector<Box> boxes{{Axes(axes.begin(), axes.begin() + first_spatial_axis), {}}};
  size_t spatial = first_spatial_axis;
  for (const WindowAxis& axis : window_of(args)) {
    const int64_t out_step = axes[spatial].strides[out_operand];
    const int64_t x_step = axes[spatial++].strides[x_operand];
    std::vector<Box> split;
    for (const Span& span : spans_of(axis)) {
      for (Box box : boxes) {
        box.outputs.push_back(
            {span.outputs, {out_step, span.outputs > 1 ? axis.stride * x_step : 0}});
        box.taps.push_back({span.taps, {0, span.taps > 1 ? axis.dilation * x_step : 0}});
        box.origin[out_operand] += span.first_output * out_step;

        box.origin[x_operand] +=
            (span.first_output * axis.stride - axis.pad_before + span.first_tap * axis.dilation) *
            x_step;
        split.push_back(std::move(box));
      }
    }
    boxes = std::move(split);
  }
  return boxes;
}

class MaxPoolKernel final : public sdk::Prepared {
 public:
  MaxPoolKernel(const sdk::MaxPoolArgs& args, sdk::Preparation& preparation)
      : maximum_(find_functor_loop(FunctorId::maximum, args.x().dtype())) {
    const sdk::Operand out = args.out();
    Axes axes = axes_of(out.shape(), {out, args.x()});
    if (preparation.outputs_are_free()) {
      choose_output_strides(preparation, out, strides_like(out.shape(), args.x()), axes);
    }
    for (const Box& box : boxes_of(args, axes)) {
      const Tiling tiling(box.outputs, tile_capacity);
      const LoopNest taps(box.taps);
      regions_.push_back({tiling, taps, box.origin, Stage(out.dtype(), tiling.strides(out_operand)),
                          Stage(out.dtype(), tiling.strides(x_operand)),
                          threads_for(tiling.element_count() * taps.size(), args.threads())});
    }
  }

  void run(const sdk::Invocation& call) const override {
    for (const Region& region : regions_) {
      std::byte* out = call.output().data() + region.origin[out_operand];
      const std::byte* x = call.operand(0).data() + region.origin[x_operand];
      parallel_for(
          region.threads, region.tiling.tile_count(), [&](int64_t begin, int64_t end, int) {
            region.tiling.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
              pool_tile(region, out + offsets[out_operand], x + offsets[x_operand], shape);
            });
          });
    }
  }

 private:
  struct Region {
    Tiling tiling;
    LoopNest taps;
    Offsets origin;
    Stage target;
    Stage source;
    int threads;
  };

  void pool_tile(const Region& region, std::byte* out, const std::byte* x, TileShape shape) const {
    StageBuffer<tile_capacity> results;
    StageBuffer<tile_capacity> shifted;
    auto* largest = static_cast<std::byte*>(region.target.place_for(out, shape, results.bytes));
    const int64_t taps = region.taps.size();
    for (int64_t tap = 0; tap < taps; ++tap) {
      const void* next =
          region.source.read(x + region.taps.at(tap)[x_operand], shape, shifted.bytes);
      const void* const inputs[] = {tap == 0 ? next : largest, next};
      maximum_(largest, inputs, shape.size(), nullptr);
    }
    region.target.write(out, shape, results.bytes);
  }

  Loop maximum_;
  std::vector<Region> regions_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::max_pool(const sdk::MaxPoolArgs& args,
                                                 sdk::Preparation& preparation) {
  return std::make_unique<MaxPoolKernel>(args, preparation);
}

}  // namespace opdock::cpu
