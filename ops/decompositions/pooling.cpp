#include <limits>
#include <opdock/generated/definitions/window.hpp>

#include "decompositions/taps.hpp"

namespace opdock::decompositions {
namespace {

sdk::Input lowest(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return is_unsigned_integer(dtype)
             ? 0
             : std::numeric_limits<int64_t>::min() >> (64 - 8 * size_of(dtype));
}

Inside taps_of_output(const sdk::WindowAxis& axis, int64_t output) {
  return terms_inside(output * axis.stride - axis.pad_before, axis.dilation, axis.taps,
                      axis.inputs);
}

/// Each step is held in memory.
void limit_pooling_steps(double taps, double outputs) {
  if (std::min(taps, outputs) > 65536) sdk::decline("it has over 65,536 of both taps and outputs");
}

/// One step for each tap or for each output, whichever are fewer.
Operand pooled_along(Builder& b, Operand x, int64_t axis, const sdk::WindowAxis& walk, bool sums) {
  limit_pooling_steps(static_cast<double>(walk.taps), static_cast<double>(walk.outputs));
  const bool by_output = walk.outputs < walk.taps;
  if (sums && !by_output && walk.taps > 32) {
    // In halves, so that the error does not grow with the window.
    sdk::WindowAxis front = walk;
    sdk::WindowAxis rest = walk;
    front.taps /= 2;
    rest.taps -= front.taps;
    rest.pad_before -= front.taps * walk.dilation;
    return b.add(pooled_along(b, x, axis, front, true), pooled_along(b, x, axis, rest, true));
  }
  if (!by_output && outputs_of_tap(walk, 0).count == walk.outputs &&
      outputs_of_tap(walk, walk.taps - 1).count == walk.outputs) {
    Operand folded = outputs_of_tap(walk, 0).reached(b, x, axis);
    for (int64_t tap = 1; tap < walk.taps; ++tap) {
      const Operand next = outputs_of_tap(walk, tap).reached(b, x, axis);
      folded = sums ? b.add(folded, next) : b.maximum(folded, next);
    }
    return folded;
  }
  Shape shape = x.shape().to_vector();
  shape[axis] = walk.outputs;
  const Operand pooled = starting_from(b, b.cast(sums ? 0 : lowest(x.dtype()), x.dtype()), shape);
  for (int64_t i = 0; i < std::min(walk.outputs, walk.taps); ++i) {
    const Inside inside = by_output ? taps_of_output(walk, i) : outputs_of_tap(walk, i);
    if (inside.count == 0) continue;
    const Operand source = inside.reached(b, x, axis);
    const Operand target =
        by_output ? b.slice(pooled, axis, i, i + 1) : inside.numbered(b, pooled, axis);
    if (by_output) {
      sums ? b.sum_into(target, source, {axis}, true) : b.max_into(target, source, {axis}, true);
    } else {
      sums ? b.add_into(target, target, source) : b.maximum_into(target, target, source);
    }
  }
  return pooled;
}

bool is_idle(const sdk::WindowAxis& walk) {
  return walk.taps == 1 && walk.stride == 1 && walk.outputs == walk.inputs;
}

// The sum or maximum over a box is that over each of its axes in turn. Those that shrink go first,
// so that no step is larger than both x and the result.
Operand pooled_by_axes(Builder& b, Operand x, const sdk::Window& window, bool sums) {
  for (const bool shrinks : {true, false}) {
    int64_t axis = sdk::first_spatial_axis;
    for (const sdk::WindowAxis& walk : window) {
      if (!is_idle(walk) && (walk.outputs < walk.inputs) == shrinks)
        x = pooled_along(b, x, axis, walk, sums);
      ++axis;
    }
  }
  return x;
}

/// One `mean` for each output, which unlike a sum cannot overflow.
Operand averaged_along(Builder& b, Operand x, int64_t axis, const sdk::WindowAxis& walk,
                       bool counts_pads) {
  Shape shape = x.shape().to_vector();
  shape[axis] = walk.outputs;
  const Operand means = starting_from(b, b.cast(0, x.dtype()), shape);
  const int64_t padded = walk.pad_before + walk.inputs + walk.pad_after;
  for (int64_t i = 0; i < walk.outputs; ++i) {
    const Inside inside = taps_of_output(walk, i);
    if (inside.count == 0) continue;
    const Operand target = b.slice(means, axis, i, i + 1);
    b.mean_into(target, inside.reached(b, x, axis), {axis}, true);
    const int64_t with_pads = terms_inside(i * walk.stride, walk.dilation, walk.taps, padded).count;
    if (counts_pads && with_pads != inside.count)
      b.mul_into(target, target,
                 static_cast<double>(inside.count) / static_cast<double>(with_pads));
  }
  return means;
}

/// For each output along one axis, the number of its taps from `low` up to `high`.
Operand taps_between(Builder& b, const sdk::WindowAxis& walk, int64_t low, int64_t high) {
  double reach = static_cast<double>(walk.outputs) * static_cast<double>(walk.stride);
  for (const int64_t term : {-low, high, walk.pad_before, walk.dilation, walk.taps})
    reach += static_cast<double>(term);
  const Operand starts = b.mul(b.iota(walk.outputs, index_dtype(reach)), walk.stride);
  const auto taps_below = [&](int64_t bound) {
    const Operand room = b.sub(bound + walk.pad_before + walk.dilation - 1, starts);
    return b.minimum(b.trunc_div(b.maximum(room, 0), walk.dilation), walk.taps);
  };
  return b.sub(taps_below(high), taps_below(low));
}

Operand argmax_of_each_window(Builder& b, Operand x, Operand places, const sdk::Window& window,
                              Ints shape) {
  const int64_t count = element_count(shape.subspan(2));
  const Operand found = b.allocate(places.dtype(), {shape[0], shape[1], count});
  for (int64_t output = 0; output < count; ++output) {
    Operand values = x;
    Operand own_places = places;
    int64_t rest = output;
    for (auto axis = std::ssize(window); axis-- > 0; rest /= window[axis].outputs) {
      const Inside inside = taps_of_output(window[axis], rest % window[axis].outputs);
      values = inside.reached(b, values, sdk::first_spatial_axis + axis);
      own_places = inside.reached(b, own_places, axis);
    }
    const Operand first = b.argmax(b.reshape(values, {shape[0], shape[1], -1}));
    b.take_into(b.select(found, 2, output), b.reshape(own_places, {-1}), first);
  }
  return b.reshape(found, shape);
}

}  // namespace

Operand max_pool(const sdk::MaxPoolArgs& args, Builder& b) {
  return pooled_by_axes(b, args.x(), sdk::window_of(args, args.window()), false);
}

// The taps go backwards, so that the first to hold the maximum writes last.
Operand argmax_pool(const sdk::ArgmaxPoolArgs& args, Builder& b) {
  const Operand x = args.x();
  const Ints image = x.shape().subspan(2);
  const Operand places = b.reshape(places_up_to(b, element_count(image)), image);
  const sdk::Window window = sdk::window_of(args, args.window());
  double tap_count = 1;
  for (const sdk::WindowAxis& walk : window) tap_count *= static_cast<double>(walk.taps);
  const auto output_count = static_cast<double>(element_count(args.out().shape().subspan(2)));
  limit_pooling_steps(tap_count, output_count);
  if (output_count < tap_count)
    return argmax_of_each_window(b, x, places, window, args.out().shape());

  const Operand largest =
      b.max_pool(x, args.window(), args.strides(), args.pads(), args.dilations(), args.ceil_mode());
  const Operand found = starting_from(b, b.cast(0, places.dtype()), largest.shape());
  const std::vector<WindowTap> taps = taps_that_meet_inputs(window);
  for (size_t i = taps.size(); i-- > 0;) {
    const Operand values = taps[i].in_inputs(b, x, 2);
    Operand holds = b.equal(values, taps[i].in_outputs(b, largest, 2));
    if (is_float(x.dtype())) holds = b.logical_or(holds, b.is_nan(values));
    const Operand target = taps[i].in_outputs(b, found, 2);
    b.where_into(target, holds, taps[i].in_inputs(b, places, 0), target);
  }
  return found;
}

Operand avg_pool(const sdk::AvgPoolArgs& args, Builder& b) {
  sdk::Window window = sdk::window_of(args, args.window());
  const DType computed = is_half(args.x().dtype()) ? DType::f32 : args.x().dtype();
  // A few long windows are averaged at once, since the other axes are summed twice.
  constexpr int64_t few_outputs = 16;
  Operand rest = args.x();
  int64_t axis = sdk::first_spatial_axis;
  for (sdk::WindowAxis& walk : window) {
    if (walk.outputs > 0 && walk.outputs < std::min({walk.taps, walk.inputs, few_outputs})) {
      rest = averaged_along(b, widened(b, rest), axis, walk, args.count_pads());
      walk = {.inputs = walk.outputs, .outputs = walk.outputs, .taps = 1};
    }
    ++axis;
  }
  if (std::ranges::all_of(window, is_idle)) return rest;

  double whole_taps = 1;
  Operand counts;
  for (size_t i = 0; i < window.size(); ++i) {
    const sdk::WindowAxis& walk = window[i];
    const int64_t low = args.count_pads() ? -walk.pad_before : 0;
    const int64_t high = walk.inputs + (args.count_pads() ? walk.pad_after : 0);
    const int64_t last = (walk.outputs - 1) * walk.stride + (walk.taps - 1) * walk.dilation;
    if (-walk.pad_before >= low && last - walk.pad_before < high) {
      whole_taps *= static_cast<double>(walk.taps);
      continue;
    }
    Shape along_axis(window.size() - i, 1);
    along_axis[0] = walk.outputs;
    const Operand taps = b.reshape(b.cast(taps_between(b, walk, low, high), computed), along_axis);
    counts = counts ? b.mul(counts, taps) : taps;
  }
  const sdk::Input divisor = counts ? sdk::Input(b.mul(counts, whole_taps)) : whole_taps;
  return means_without_overflow(
      b, rest, [&](Operand x) { return b.div(pooled_by_axes(b, x, window, true), divisor); });
}

}  // namespace opdock::decompositions
