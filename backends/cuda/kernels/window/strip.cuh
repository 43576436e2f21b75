// The outputs of one thread of a pooling or a direct convolution. See Note [Strips].
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/window/window.hpp"

namespace opdock::gpu {

/// The inputs of a few taps that lie as far apart as a strip's outputs do. So they share them: tap
/// number t brings input i + t to output i.
template <class T, int taps>
struct TapGroup {
  __device__ __forceinline__ bool has(int input) const { return (present >> input & 1) != 0; }

  /// Calls `body(output, tap, input)` for each pair of an output and a tap.
  template <class Body>
  __device__ __forceinline__ void for_each(Body body) const {
#pragma unroll
    for (int tap = 0; tap < taps; ++tap) {
#pragma unroll
      for (int i = 0; i < WindowPlan::strip_width; ++i) {
        body(i, tap, convert<Computed<T>>(inputs[i + tap]));
      }
    }
  }

  unsigned present;  ///< A bit for each input that is needed, and is not padding.
  Held<T> inputs[WindowPlan::strip_width + taps - 1];
};

class Strip {
 public:
  static constexpr int width = WindowPlan::strip_width;

  __device__ __forceinline__ Strip(const WindowPlan& plan, int64_t item)
      : start(plan.strips.at(item)),
        corner(plan.positions.at(item)),
        count(corner[WindowPlan::strip_number] < plan.long_strips ? plan.long_count
                                                                  : plan.short_count) {}

  /// Calls `visit(group, offset of its first tap in the weight)` for all taps of the channel that
  /// starts at `at`. Inputs that are not present are `filler`.
  template <class T, int most_taps = WindowPlan::group_taps, class Visit>
  __device__ __forceinline__ void for_each_group(const WindowPlan& plan, const std::byte* x,
                                                 const Offsets<4>& at, Computed<T> filler,
                                                 Visit visit) const {
#pragma unroll 1
    for (int phase = 0; phase < plan.tap_period; ++phase) {
#pragma unroll 1
      for (int tap = phase; tap < plan.taps[0].count; tap += most_taps * plan.tap_period) {
        take_groups<T, most_taps>(plan, x, at, tap, convert<Held<T>>(filler), visit);
      }
    }
  }

  /// Writes `result(i)` to each output.
  template <class T, class Result>
  __device__ __forceinline__ void store(const WindowPlan& plan, std::byte* out,
                                        Result result) const {
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (i >= count) continue;
      write<T>(out + start[Layout::out] + i * plan.output_strides[Layout::out], result(i),
               plan.dtype);
    }
  }

  Offsets<4> start;
  Offsets<WindowPlan::axes + 1> corner;
  int count;

 private:
  using Layout = sdk::ProductLayout;

  /// A position before the image wraps to one far beyond it.
  static __device__ __forceinline__ bool is_inside(int64_t position, const WindowPlan::Taps& taps) {
    return static_cast<uint64_t>(position) < static_cast<uint64_t>(taps.inputs);
  }

  /// A bit for each of the first `end` inputs that lies in the image, from `position` on.
  static __device__ __forceinline__ unsigned inputs_inside(const WindowPlan& plan, int64_t position,
                                                           int end) {
    const auto has = [&](int i) {
      return is_inside(position + i * plan.output_distance, plan.taps[0]);
    };
    int first = 0;
#pragma unroll 1
    while (first < end && !has(first)) ++first;
#pragma unroll 1
    while (first < end && !has(end - 1)) --end;
    return (1U << end) - (1U << first);
  }

  /// Visits the groups that start at `tap` along the first axis, with fewer taps if it ends before.
  /// Their size is a constant, so that all of a group's loads are issued before the first is used.
  template <class T, int size, class Visit>
  __device__ __forceinline__ void take_groups(const WindowPlan& plan, const std::byte* x,
                                              const Offsets<4>& at, int tap, Held<T> filler,
                                              Visit visit) const {
    const WindowPlan::Taps& taps = plan.taps[0];
    if constexpr (size > 1) {
      if (tap + (size - 1) * plan.tap_period >= taps.count) {
        return take_groups<T, size - 1>(plan, x, at, tap, filler, visit);
      }
    }
    TapGroup<T, size> group;
    group.present =
        inputs_inside(plan, corner[0] - taps.pad_before + tap * taps.dilation, count + size - 1);
    const auto load = [&](const std::byte* place, int64_t in_weight) {
#pragma unroll
      for (int i = 0; i < width + size - 1; ++i) {
        group.inputs[i] = group.has(i) ? fetch<T>(place, plan.dtype) : filler;
        place += plan.output_strides[Layout::a];
      }
      visit(group, in_weight);
    };
    for_each_inner_tap<1>(plan, x + (plan.origin + at[Layout::a] + tap * taps.x_stride),
                          at[Layout::b] + tap * taps.weight_stride, load);
  }

  /// Along the other axes, a tap is padding for all of the outputs or for none.
  template <int axis, class Visit>
  __device__ __forceinline__ void for_each_inner_tap(const WindowPlan& plan, const std::byte* in_x,
                                                     int64_t in_weight, Visit visit) const {
    if constexpr (axis == WindowPlan::axes) {
      visit(in_x, in_weight);
    } else {
      const WindowPlan::Taps& taps = plan.taps[axis];
      int64_t position = corner[axis] - taps.pad_before;
#pragma unroll 1
      for (int tap = 0; tap < taps.count; ++tap) {
        if (is_inside(position, taps)) for_each_inner_tap<axis + 1>(plan, in_x, in_weight, visit);
        position += taps.dilation;
        in_x += taps.x_stride;
        in_weight += taps.weight_stride;
      }
    }
  }
};

}  // namespace opdock::gpu
