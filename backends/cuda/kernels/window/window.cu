#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/window/sampling.cuh"
#include "kernels/window/window.hpp"

namespace opdock::gpu {
namespace {

using Layout = sdk::ProductLayout;

constexpr unsigned terms_between_settling = 16;

/// Calls `visit(offset in x, offset in the weight)` for each tap that is not in the padding, from
/// spatial axis number `axis` on.
template <int axis = 0, class Visit>
__device__ __forceinline__ void for_each_tap(const WindowPlan& plan,
                                             const Offsets<WindowPlan::axes>& corner, int64_t in_x,
                                             int64_t in_weight, Visit visit) {
  if constexpr (axis == WindowPlan::axes) {
    visit(in_x, in_weight);
  } else {
    const WindowPlan::Taps& taps = plan.taps[axis];
    // A position before the image wraps to one far beyond it.
    auto position = static_cast<uint64_t>(corner[axis] - taps.pad_before);
#pragma unroll 1
    for (int tap = 0; tap < taps.count; ++tap) {
      if (position < static_cast<uint64_t>(taps.inputs)) {
        for_each_tap<axis + 1>(plan, corner, in_x, in_weight, visit);
      }
      position += taps.dilation;
      in_x += taps.x_stride;
      in_weight += taps.weight_stride;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    convolve_directly(const WindowPlan plan, const ProductOperands operands) {
  for_each_item(plan.outputs.size(), [&](int64_t item) {
    const Offsets<4> start = plan.outputs.at(item);
    const Offsets<WindowPlan::axes> corner = plan.positions.at(item);
    Sum<Computed<T>> sum;
    unsigned terms = 0;
    const auto add = [&](int64_t in_x, int64_t in_weight) {
      sum.add(read<T>(operands.a + in_x) * read<T>(operands.b + in_weight));
      if (++terms % terms_between_settling == 0) sum.settle();
    };
    Offsets<4> at = start;
#pragma unroll 1
    for (int64_t channel = 0; channel < plan.channels; ++channel) {
      for_each_tap(plan, corner, plan.origin + at[Layout::a], at[Layout::b], add);
      at.advance(plan.channel_strides, 1);
    }
    operands.finish<T>(sum.value(), start, plan.epilogue);
  });
}

template <class T>
void launch_conv(const WindowPlan& plan, const sdk::Invocation& call) {
  convolve_directly<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, ProductOperands(call, plan.epilogue));
  check_launch();
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    pool_largest(const WindowPlan plan, std::byte* out, const std::byte* x) {
  for_each_item(plan.outputs.size(), [&](int64_t item) {
    const Offsets<4> start = plan.outputs.at(item);
    Computed<T> largest = lowest<Computed<T>>;
    for_each_tap(plan, plan.positions.at(item), plan.origin + start[Layout::a], 0,
                 [&](int64_t in_x, int64_t /*in_weight*/) {
                   largest = larger(largest, read<T>(x + in_x, plan.dtype));
                 });
    write<T>(out + start[Layout::out], largest, plan.dtype);
  });
}

template <class T>
void launch_pool(const WindowPlan& plan, const sdk::Invocation& call) {
  pool_largest<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data());
  check_launch();
}

/// The taps that lie in the padded image. With `ceil_mode`, a last window may hang over its end.
__device__ __forceinline__ int64_t taps_with_pads(const WindowPlan& plan,
                                                  const Offsets<WindowPlan::axes>& corner) {
  int64_t product = 1;
#pragma unroll
  for (int axis = 0; axis < WindowPlan::axes; ++axis) {
    const WindowPlan::Taps& taps = plan.taps[axis];
    const int64_t room = taps.pad_before + taps.inputs + taps.pad_after - corner[axis];
    int64_t count = taps.count;
    while ((count - 1) * taps.dilation >= room) --count;
    product *= count;
  }
  return product;
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    pool_mean(const WindowPlan plan, std::byte* out, const std::byte* x) {
  for_each_item(plan.outputs.size(), [&](int64_t item) {
    const Offsets<4> start = plan.outputs.at(item);
    const Offsets<WindowPlan::axes> corner = plan.positions.at(item);
    Sum<Computed<T>> sum;
    int64_t terms = 0;
    for_each_tap(plan, corner, plan.origin + start[Layout::a], 0,
                 [&](int64_t in_x, int64_t /*in_weight*/) {
                   sum.add(read<T>(x + in_x));
                   if (++terms % terms_between_settling == 0) sum.settle();
                 });
    if (plan.counts_pads) terms = taps_with_pads(plan, corner);
    write<T>(out + start[Layout::out], sum.value() / static_cast<Computed<T>>(terms));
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
