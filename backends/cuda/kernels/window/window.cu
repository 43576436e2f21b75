#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/window/sampling.cuh"
#include "kernels/window/strip.cuh"

namespace opdock::gpu {
namespace {

/// A sum for each output of a strip.
template <class Number>
class StripSums {
 public:
  __device__ __forceinline__ Sum<Number>& operator[](int i) { return sums_[i]; }

  /// Call it after each group of taps.
  __device__ __forceinline__ void settle_if_due() {
    constexpr unsigned groups_between_settling = 16 / WindowPlan::group_taps;
    if (++groups_ % groups_between_settling != 0) return;
#pragma unroll
    for (Sum<Number>& sum : sums_) sum.settle();
  }

 private:
  Sum<Number> sums_[Strip::width];
  unsigned groups_ = 0;
};

/// Unless it `skips_padding`, it multiplies the zeros there, which saves a test for each term.
template <class T, bool skips_padding>
__device__ __forceinline__ void convolve_strip(const WindowPlan& plan, const Strip& strip,
                                               const ProductOperands& operands,
                                               Computed<T> (&results)[Strip::width]) {
  StripSums<Computed<T>> sums;
  const int64_t to_next_weight = plan.tap_period * plan.taps[0].weight_stride;
  const auto add = [&](const auto& group, int64_t in_weight) {
    group.for_each([&](int i, int tap, Computed<T> input) {
      const Computed<T> weight = read<T>(operands.b + in_weight + tap * to_next_weight);
      if (!skips_padding || group.has(i + tap)) sums[i].add(input * weight);
    });
    sums.settle_if_due();
  };
  constexpr int most_taps = skips_padding ? 1 : WindowPlan::group_taps;
  Offsets<4> at = strip.start;
#pragma unroll 1
  for (int64_t channel = 0; channel < plan.channels; ++channel) {
    strip.for_each_group<T, most_taps>(plan, operands.a, at, 0, add);
    at.advance(plan.channel_strides, 1);
  }
#pragma unroll
  for (int i = 0; i < Strip::width; ++i) results[i] = sums[i].value();
}

template <class T>
__global__ void __launch_bounds__(block_threads, sizeof(T) < 8 ? 3 : 2)
    convolve_directly(const WindowPlan plan, const ProductOperands operands) {
  for_each_item(plan.strips.size(), [&](int64_t item) {
    const Strip strip(plan, item);
    Computed<T> results[Strip::width];
    convolve_strip<T, false>(plan, strip, operands, results);
    // A NaN may have come from a weight that is not finite and a zero of the padding.
    bool has_nan = false;
#pragma unroll
    for (const Computed<T> result : results) has_nan |= is_nan(result);
    if (has_nan) convolve_strip<T, true>(plan, strip, operands, results);
    operands.finish_pack<T>(results, strip.start, plan.output_strides, plan.epilogue, strip.count);
  });
}

template <class T>
void launch_conv(const WindowPlan& plan, const sdk::Invocation& call) {
  convolve_directly<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, ProductOperands(call, plan.epilogue));
  check_launch();
}

template <class T>
__global__ void __launch_bounds__(block_threads, 3)
    pool_largest(const WindowPlan plan, std::byte* out, const std::byte* x) {
  for_each_item(plan.strips.size(), [&](int64_t item) {
    const Strip strip(plan, item);
    Computed<T> largest[Strip::width];
#pragma unroll
    for (Computed<T>& one : largest) one = lowest<Computed<T>>;
    const auto compare = [&](const auto& group, int64_t /*in_weight*/) {
      group.for_each(
          [&](int i, int /*tap*/, Computed<T> input) { largest[i] = larger(largest[i], input); });
    };
    // Each load of an Any is a switch, which larger groups would repeat too often.
    constexpr int most_taps = ElementTraits<T>::is_any ? 1 : WindowPlan::group_taps;
    strip.for_each_group<T, most_taps>(plan, x, strip.start, lowest<Computed<T>>, compare);
    strip.store<T>(plan, out, [&](int i) { return largest[i]; });
  });
}

template <class T>
void launch_pool(const WindowPlan& plan, const sdk::Invocation& call) {
  pool_largest<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data());
  check_launch();
}

/// How many taps of a window at `corner` count in a mean, along one axis. With `ceil_mode`, a last
/// window may hang over the end of the padded image.
__device__ __forceinline__ int64_t counted_taps(const WindowPlan& plan, int axis, int64_t corner) {
  const WindowPlan::Taps& taps = plan.taps[axis];
  const int64_t begin = plan.counts_pads ? 0 : taps.pad_before;
  const int64_t end = taps.pad_before + taps.inputs + (plan.counts_pads ? taps.pad_after : 0);
  int64_t last = corner + (taps.count - 1) * taps.dilation;
  int count = taps.count;
#pragma unroll 1
  for (; count > 0 && corner < begin; corner += taps.dilation) --count;
#pragma unroll 1
  for (; count > 0 && last >= end; last -= taps.dilation) --count;
  return count;
}

/// The means of x times `scale`. Those past the strip's last output are 0.
template <class T>
__device__ __forceinline__ void average_strip(const WindowPlan& plan, const Strip& strip,
                                              const std::byte* x, Computed<T> scale,
                                              Computed<T> (&means)[Strip::width]) {
  StripSums<Computed<T>> sums;
  const auto add = [&](const auto& group, int64_t /*in_weight*/) {
    group.for_each([&](int i, int /*tap*/, Computed<T> input) { sums[i].add(input * scale); });
    sums.settle_if_due();
  };
  strip.for_each_group<T>(plan, x, strip.start, 0, add);
  const int64_t across =
      counted_taps(plan, 1, strip.corner[1]) * counted_taps(plan, 2, strip.corner[2]);
#pragma unroll
  for (int i = 0; i < Strip::width; ++i) {
    means[i] = 0;
    if (i >= strip.count) continue;
    const int64_t along = counted_taps(plan, 0, strip.corner[0] + i * plan.output_distance);
    means[i] = sums[i].value() / static_cast<Computed<T>>(along * across);
  }
}

template <class T>
__global__ void __launch_bounds__(block_threads, sizeof(T) < 8 ? 3 : 2)
    pool_mean(const WindowPlan plan, std::byte* out, const std::byte* x) {
  for_each_item(plan.strips.size(), [&](int64_t item) {
    const Strip strip(plan, item);
    Computed<T> means[Strip::width];
    average_strip<T>(plan, strip, x, 1, means);
    bool is_finite = true;
#pragma unroll
    for (const Computed<T> mean : means) is_finite &= std::isfinite(mean);
    // A sum can overflow though its mean does not. Scaling loses the smallest terms, so it only
    // replaces the means that need it.
    if (!is_finite) {
      Computed<T> scaled[Strip::width];
      average_strip<T>(plan, strip, x, overflow_scale, scaled);
#pragma unroll
      for (int i = 0; i < Strip::width; ++i) {
        if (!std::isfinite(means[i])) means[i] = scaled[i] / overflow_scale;
      }
    }
    strip.store<T>(plan, out, [&](int i) { return means[i]; });
  });
}

template <class T>
void launch_mean_pool(const WindowPlan& plan, const sdk::Invocation& call) {
  pool_mean<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data());
  check_launch();
}

__global__ void __launch_bounds__(block_threads)
    pool_boxes(const RoiAlignPlan plan, std::byte* out, const std::byte* x, const std::byte* boxes,
               const std::byte* images, ErrorWord* error_word) {
  using Plan = RoiAlignPlan;
  for_each_item(plan.outputs.size(), [&](int64_t item) {
    const Offsets<Plan::operands> at = plan.outputs.at(item);
    const int64_t image = fetch<int64_t>(images + at[Plan::box] * plan.index_stride);
    double pooled = 0;
    if (image >= -plan.images && image < plan.images) {
      const std::byte* box = boxes + at[Plan::box] * plan.box_stride;
      const int64_t position = image < 0 ? image + plan.images : image;
      pooled = pool_bin(plan, x + position * plan.image_stride + at[Plan::x],
                        {plan, box, 0, at[Plan::row]}, {plan, box, 1, at[Plan::column]});
    } else {
      error_word->record_bad_index(image, plan.images);
    }
    write<Any<double>>(out + at[Plan::out], pooled, plan.dtype);
  });
}

}  // namespace

void launch_roi_align(const RoiAlignPlan& plan, const sdk::Invocation& call) {
  pool_boxes<<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data(), call.operand(1).data(),
      call.operand(2).data(), error_word_of(call));
  check_launch();
}

Resizer resizer(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) {
    if constexpr (is_real<T>) {
      return Resizer{launch_resize<T, pack_width<T>>, launch_resize<T, 1>, pack_width<T>};
    } else {
      return Resizer{};
    }
  });
}

Launcher<WindowPlan> direct_conv_launcher(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) -> Launcher<WindowPlan> {
    if constexpr (is_real<T>) {
      return launch_conv<T>;
    } else {
      return nullptr;
    }
  });
}

Launcher<WindowPlan> max_pool_launcher(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) { return &launch_pool<Compiled<T>>; });
}

Launcher<WindowPlan> avg_pool_launcher(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) -> Launcher<WindowPlan> {
    if constexpr (is_real<T>) {
      return launch_mean_pool<T>;
    } else {
      return nullptr;
    }
  });
}

}  // namespace opdock::gpu
