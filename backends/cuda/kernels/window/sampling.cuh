// The kernels of resize and roi_align. window.cu compiles them.
#pragma once

#include "kernels/device/pack.cuh"
#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/window/sampling.hpp"

namespace opdock::gpu {

__device__ __forceinline__ int64_t index_inside(int64_t index, int64_t last) {
  return index < 0 ? 0 : index > last ? last : index;
}

/// In f64, since a mean that excludes the outside may divide by a small difference of weights.
__device__ __forceinline__ double filter_weight(const ResizePlan& plan, double distance) {
  double d = std::fabs(distance);
  if (plan.stretch != 1) d /= plan.stretch;
  if (plan.filter == ResizeFilter::linear) return d < 1 ? 1 - d : 0;
  if (d >= 2) return 0;
  const double a = plan.cubic_a;
  return (d - 1) * (d < 1 ? ((a + 2) * d - 1) * d - 1 : a * (d - 2) * (d - 2));
}

template <class T, int width>
__global__ void __launch_bounds__(block_threads)
    resize_packs(const ResizePlan plan, std::byte* out, std::byte* x) {
  using Elements = Pack<T, width>;
  for_each_item(plan.packs.size(), [&](int64_t item) {
    const auto step = plan.packs.at(item);
    auto quotient = static_cast<uint64_t>(plan.origin + step.offsets[ResizePlan::numerator]);
    const double fraction =
        static_cast<double>(plan.divisor.divide(quotient)) * plan.inverse_divisor;
    const int64_t whole = plan.first_whole + static_cast<int64_t>(quotient);
    const auto load = [&](int64_t index) {
      return Elements::load({x + step.offsets[ResizePlan::x] + index * plan.stride,
                             plan.packs.stride(ResizePlan::x),
                             step.count,
                             {}});
    };
    const Strand target{
        out + step.offsets[ResizePlan::out], plan.packs.stride(ResizePlan::out), step.count, {}};
    if (plan.filter == ResizeFilter::nearest)
      return load(index_inside(whole, plan.last)).store(target);

    Sum<Computed<T>> sums[width];
    double total = 0;
#pragma unroll 1
    for (int64_t tap = 1 - plan.reach; tap <= plan.reach; ++tap) {
      const int64_t index = index_inside(whole + tap, plan.last);
      // Scaled so that the weights add up to about 1, and the sum overflows no sooner than the
      // mean.
      const double weight =
          filter_weight(plan, static_cast<double>(tap) - fraction) * plan.inverse_stretch;
      if ((tap & 15) == 8) {
#pragma unroll
        for (auto& sum : sums) sum.settle();
      }
      if (weight == 0 || (plan.excludes_outside && index != whole + tap)) continue;
      total += weight;
      const Elements elements = load(index);
#pragma unroll
      for (int i = 0; i < width; ++i) sums[i].add(static_cast<Computed<T>>(weight) * elements[i]);
    }
    const Computed<T> factor = 1 / static_cast<Computed<T>>(total);
    Elements means;
#pragma unroll
    for (int i = 0; i < width; ++i) means.set(i, sums[i].value() * factor);
    means.store(target);
  });
}

template <class T, int width>
void launch_resize(const ResizePlan& plan, const sdk::Invocation& call) {
  resize_packs<T, width><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data());
  check_launch();
}

/// The samples of one bin along one axis.
class BinSamples {
 public:
  /// The two elements around a sample, and the weight of the second.
  struct Neighbours {
    bool is_near;
    int64_t offsets[2];
    double fraction;
  };

  __device__ __forceinline__ BinSamples(const RoiAlignPlan& plan, const std::byte* box, int side,
                                        int64_t bin)
      : side_(plan.sides[side]), bin_(static_cast<double>(bin)) {
    const auto coordinate = [&](int number) {
      return read<Any<double>>(box + number * plan.coordinate_stride, plan.dtype) * plan.scale -
             (plan.has_half_pixel ? 0.5 : 0);
    };
    start_ = coordinate(1 - side);
    double length = coordinate(3 - side) - start_;
    if (!plan.has_half_pixel && length < 1) length = 1;
    width_ = length / static_cast<double>(side_.bins);
    count_ = plan.samples;
    if (count_ == 0 && width_ > 0) count_ = static_cast<int>(std::fmin(std::ceil(width_), 4096.0));
  }

  __device__ __forceinline__ int count() const { return count_; }

  __device__ __forceinline__ Neighbours at(int sample) const {
    const double position = start_ + (bin_ + (sample + 0.5) / count_) * width_;
    const auto extent = static_cast<double>(side_.extent);
    const double inside = std::fmin(std::fmax(position, 0.0), extent - 1);
    const auto whole = static_cast<int64_t>(inside);
    return {position >= -1 && position <= extent,
            {whole * side_.stride, index_inside(whole + 1, side_.extent - 1) * side_.stride},
            inside - static_cast<double>(whole)};
  }

 private:
  RoiAlignPlan::Side side_;
  double bin_;
  double start_;
  double width_;
  int count_;
};

/// The operator's positions are in f64 anyway, so one kernel serves all dtypes.
__device__ __forceinline__ double pool_bin(const RoiAlignPlan& plan, const std::byte* plane,
                                           const BinSamples& rows, const BinSamples& columns) {
  if (rows.count() == 0 || columns.count() == 0) return 0;
  Sum<double> sum;
  double largest = lowest<double>;
#pragma unroll 1
  for (int i = 0; i < rows.count(); ++i) {
    const BinSamples::Neighbours row = rows.at(i);
#pragma unroll 1
    for (int j = 0; j < columns.count(); ++j) {
      const BinSamples::Neighbours column = columns.at(j);
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        double term = 0;
        if (row.is_near && column.is_near) {
          term = (corner / 2 == 0 ? 1 - row.fraction : row.fraction) *
                 (corner % 2 == 0 ? 1 - column.fraction : column.fraction) *
                 read<Any<double>>(plane + row.offsets[corner / 2] + column.offsets[corner % 2],
                                   plan.dtype);
        }
        sum.add(term);
        largest = larger(largest, term);
      }
      sum.settle();
    }
  }
  return plan.takes_largest ? largest : sum.value() / (rows.count() * columns.count());
}

}  // namespace opdock::gpu
