// grid_sample. The taps of a block of points are worked out once, and then serve every channel.
#include <algorithm>
#include <cmath>

#include "kernels/resampling.hpp"
#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "resampling/cubic_weight.hpp"
#include "window/window.hpp"

namespace opdock::cpu {
namespace {

template <class T>
struct GridTap {
  /// In elements.
  int64_t offset;
  T weight;
};

/// One spatial axis of x.
template <class T>
class SampledAxis {
 public:
  SampledAxis(const sdk::GridSampleArgs& args, int64_t axis)
      : extent_(args.x().extent(axis)),
        stride_(byte_stride(args.x(), axis) / element_size(args.x())),
        scale_(static_cast<T>(args.align_corners() ? extent_ - 1 : extent_) / 2),
        shift_(args.align_corners() ? T{0} : T{0.5}),
        period_(args.align_corners() ? std::max<int64_t>(2 * extent_ - 2, 1) : 2 * extent_),
        mirror_(args.align_corners() ? period_ : period_ - 1),
        padding_(args.padding()) {}

  /// Gives the taps of a filter of `width` elements and returns their number. Zeros have none.
  template <int width>
  int taps_at(T coordinate, GridTap<T>* taps) const {
    constexpr T farthest = 0x1p62;
    const T unbounded = (coordinate + 1) * scale_ - shift_;
    const T position =
        std::abs(unbounded) < farthest ? unbounded : std::copysign(farthest, unbounded);
    auto whole = static_cast<int64_t>(position);
    whole -= position < static_cast<T>(whole) ? 1 : 0;
    const T fraction = position - static_cast<T>(whole);
    if constexpr (width == 1) whole += (fraction > T{0.5}) | ((fraction == T{0.5}) & whole & 1);
    int count = 0;
#pragma GCC unroll 4
    for (int step = -(width - 1) / 2; step <= width / 2; ++step) {
      int64_t index = whole + step;
      if (index < 0 || index >= extent_) {
        if (padding_ == GridSamplePadding::zeros) continue;
        index = moved_inside(index);
      }
      T weight = 1;
      if constexpr (width == 2) weight = step == 0 ? 1 - fraction : fraction;
      if constexpr (width == 4)
        weight = cubic_weight<T>(std::abs(fraction - static_cast<T>(step)), -0.75);
      taps[count++] = {index * stride_, weight};
    }
    return count;
  }

 private:
  int64_t moved_inside(int64_t index) const {
    if (padding_ == GridSamplePadding::border) return index < 0 ? 0 : extent_ - 1;
    const int64_t rest = index % period_;
    const int64_t phase = rest < 0 ? rest + period_ : rest;
    return phase < extent_ ? phase : mirror_ - phase;
  }

  int64_t extent_;
  int64_t stride_;
  T scale_;
  T shift_;
  int64_t period_;
  int64_t mirror_;
  GridSamplePadding padding_;
};

/// Some points, and the channels that are sampled at them. Strides are in elements.
template <class T>
struct SampledBlock {
  T* out;
  const T* x;
  int64_t point_stride;
  int64_t out_stride;
  int64_t x_stride;
  int64_t points;
  /// The taps of point i are those from `ends[i]` up to `ends[i + 1]`.
  const GridTap<T>* taps;
  const int32_t* ends;
};

/// Samples `count` channels from `channel` on, at the points from `begin` up to `end`.
template <int count, bool is_dense, class T>
inline void sample_channels(const SampledBlock<T>& block, int64_t channel, int64_t begin,
                            int64_t end) {
  const int64_t x_stride = is_dense ? 1 : block.x_stride;
  const int64_t out_stride = is_dense ? 1 : block.out_stride;
  const T* const x = block.x + channel * x_stride;
  for (int64_t point = begin; point < end; ++point) {
    const GridTap<T>* tap = block.taps + block.ends[point];
    const GridTap<T>* const stop = block.taps + block.ends[point + 1];
    // Adding to -0 keeps the sign of a zero.
    const T start = tap == stop ? T{0} : -T{0};
    T sums[count];
#pragma GCC unroll 16
    for (T& sum : sums) sum = start;
    for (; tap != stop; ++tap) {
#pragma GCC unroll 16
      for (int i = 0; i < count; ++i) sums[i] += tap->weight * x[tap->offset + i * x_stride];
    }
    T* const out = block.out + point * block.point_stride + channel * out_stride;
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) out[i * out_stride] = sums[i];
  }
}

template <class T>
void sample_block(const SampledBlock<T> block, int64_t channels) {
  constexpr int wide = 16;
  constexpr int narrow = 4;
  int64_t done = 0;
  if (block.x_stride == 1 && block.out_stride == 1) {
    done = channels / wide * wide;
    for (int64_t point = 0; point < block.points; ++point) {
      for (int64_t channel = 0; channel < done; channel += wide)
        sample_channels<wide, true>(block, channel, point, point + 1);
    }
  }
  for (; done + narrow <= channels; done += narrow)
    sample_channels<narrow, false>(block, done, 0, block.points);
  for (; done < channels; ++done) sample_channels<1, false>(block, done, 0, block.points);
}

template <class T>
class GridSampleKernel final : public sdk::Prepared {
 public:
  GridSampleKernel(const sdk::GridSampleArgs& args, sdk::Preparation& preparation)
      : coordinate_stride_(byte_stride(args.grid(), -1)),
        width_(args.filter() == GridSampleFilter::nearest  ? 1
               : args.filter() == GridSampleFilter::linear ? 2
                                                           : 4) {
    const sdk::Operand out = args.out();
    const sdk::Operand x = args.x();
    Axes axes = axes_of(out.shape(), {out});
    if (preparation.outputs_are_free() && byte_stride(x, 1) == element)
      choose_output_strides(preparation, out, channels_last_strides(out.shape()), axes);
    for (const int64_t axis : {0, 1}) axes[axis].strides[in_x] = byte_stride(x, axis);
    channels_ = axes[1];
    axes.erase(axes.begin() + 1);
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis)
      axes[axis].strides[in_grid] = byte_stride(args.grid(), axis);
    rows_ = LoopNest(axes);
    points_ = rows_.take_innermost();

    int64_t taps = 1;
    for (int64_t axis = x.rank(); axis-- > first_spatial_axis; taps *= width_)
      sampled_.emplace_back(args, axis);
    block_ = std::min(most_taps / taps, points_.extent);
    threads_ = threads_for(out.element_count() * taps, args.threads());
    preparation.request_workspace(sizeof(Table) * threads_);
  }

  void run(const sdk::Invocation& call) const override {
    const int64_t blocks = ceil_div(points_.extent, block_);
    parallel_for(threads_, rows_.size() * blocks, [&](int64_t begin, int64_t end, int part) {
      Table& table = call.workspace<Table>()[part];
      for (int64_t unit = begin; unit < end; ++unit) {
        const int64_t first = unit % blocks * block_;
        const int64_t count = std::min(block_, points_.extent - first);
        Offsets start = rows_.at(unit / blocks);
        advance(start, points_, first);
        const std::byte* const grid = call.operand(1).data() + start[in_grid];
        switch (width_) {
          case 1: list_taps<1>(table, grid, count); break;
          case 2: list_taps<2>(table, grid, count); break;
          default: list_taps<4>(table, grid, count);
        }
        sample_block<T>({reinterpret_cast<T*>(call.output().data() + start[in_out]),
                         reinterpret_cast<const T*>(call.operand(0).data() + start[in_x]),
                         points_.strides[in_out] / element, channels_.strides[in_out] / element,
                         channels_.strides[in_x] / element, count, table.taps, table.ends},
                        channels_.extent);
      }
    });
  }

 private:
  enum : size_t { in_out, in_x, in_grid };
  static constexpr int64_t element = sizeof(T);
  static constexpr int64_t most_taps = 4096;

  struct Table {
    GridTap<T> taps[most_taps];
    int32_t ends[most_taps + 1];
  };

  /// A point's taps are every combination of those along each axis.
  template <int width>
  void list_taps(Table& table, const std::byte* grid, int64_t points) const {
    table.ends[0] = 0;
    for (int64_t point = 0; point < points; ++point) {
      GridTap<T>* const taps = table.taps + table.ends[point];
      const std::byte* coordinate = grid + point * points_.strides[in_grid];
      // The points of a block may be those of several images.
      taps[0] = {point * (points_.strides[in_x] / element), 1};
      int count = 1;
      for (const SampledAxis<T>& axis : sampled_) {
        GridTap<T> along[width];
        const int found =
            axis.template taps_at<width>(*reinterpret_cast<const T*>(coordinate), along);
        coordinate += coordinate_stride_;
        // Backwards, so that the first copy is the last to be overwritten.
        for (int j = found; j-- > 0;) {
          for (int i = 0; i < count; ++i)
            taps[j * count + i] = {taps[i].offset + along[j].offset,
                                   taps[i].weight * along[j].weight};
        }
        count *= found;
      }
      table.ends[point + 1] = table.ends[point] + count;
    }
  }

  int64_t coordinate_stride_;
  /// The taps along each axis.
  int width_;
  /// The last axis first, as a point lists them.
  std::vector<SampledAxis<T>> sampled_;
  Axis channels_;
  Axis points_;
  LoopNest rows_;
  int64_t block_;
  int threads_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::grid_sample(const sdk::GridSampleArgs& args,
                                                    sdk::Preparation& preparation) {
  if (args.x().dtype() == DType::f32)
    return std::make_unique<GridSampleKernel<float>>(args, preparation);
  return std::make_unique<GridSampleKernel<double>>(args, preparation);
}

}  // namespace opdock::cpu
