// RoI align. A box's samples are placed once for each axis, and then serve every channel.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/boxes.hpp"
#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "movement/indexed_axis.hpp"

namespace opdock::cpu {
namespace {

/// Along one axis: the two elements around a sample, as offsets, and their weights.
struct Sample {
  int64_t low;
  int64_t high;
  double of_low;
  double of_high;
};

/// The bins of one box along one axis.
class Bins {
 public:
  /// `axis` is one of x. The bounds are those in `boxes`.
  void place(const sdk::RoiAlignArgs& args, int64_t axis, double from, double to) {
    const auto extent = static_cast<double>(args.x().extent(axis));
    const int64_t stride = byte_stride(args.x(), axis) / element_size(args.x());
    const int64_t bins = args.out().extent(axis);
    const double shift = args.half_pixel() ? 0.5 : 0;
    const double start = from * args.scale() - shift;
    const double length = to * args.scale() - shift - start;
    const double width =
        (args.half_pixel() ? length : std::max(length, 1.0)) / static_cast<double>(bins);
    count_ = args.samples();
    if (count_ == 0 && width > 0) count_ = static_cast<int64_t>(std::min(std::ceil(width), 4096.0));
    samples_.clear();
    ends_.assign(1, 0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t i = 0; i < count_; ++i) {
        const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(count_);
        const double position = start + (static_cast<double>(bin) + share) * width;
        if (std::isnan(position) || position < -1 || position > extent) continue;
        const double inside = std::clamp(position, 0.0, extent - 1);
        const auto low = static_cast<int64_t>(inside);
        const double fraction = inside - static_cast<double>(low);
        const int64_t high = inside < extent - 1 ? low + 1 : low;
        samples_.push_back({low * stride, high * stride, 1 - fraction, fraction});
      }
      ends_.push_back(samples_.size());
    }
  }

  /// In each bin, those too far from the image included.
  int64_t count() const { return count_; }
  std::span<const Sample> near_image(int64_t bin) const {
    return std::span(samples_).subspan(ends_[bin], ends_[bin + 1] - ends_[bin]);
  }

 private:
  int64_t count_ = 0;
  std::vector<Sample> samples_;
  std::vector<size_t> ends_;
};

struct Bin {
  std::span<const Sample> rows;
  std::span<const Sample> columns;
  int64_t count;
};

/// The four elements around a sample.
template <class T>
struct Corners {
  Corners(const T* image, const Sample& row, const Sample& column)
      : places{image + row.low + column.low, image + row.low + column.high,
               image + row.high + column.low, image + row.high + column.high},
        weights{row.of_low * column.of_low, row.of_low * column.of_high,
                row.of_high * column.of_low, row.of_high * column.of_high} {}

  double term(int corner, int64_t offset) const { return weights[corner] * places[corner][offset]; }

  const T* places[4];
  double weights[4];
};

/// Neighbouring channels of one image, which share the work of finding a bin's samples.
template <class T, int count>
struct ChannelBlock {
  using Results = std::array<double, count>;

  Results mean_of(const Bin& bin) const {
    Results sums{};
    for (const Sample& row : bin.rows) {
      for (const Sample& column : bin.columns) {
        const Corners corners(first, row, column);
#pragma omp simd
        for (int i = 0; i < count; ++i) {
          const auto term = [&](int corner) { return corners.term(corner, i * stride); };
          sums[i] += (term(0) + term(1)) + (term(2) + term(3));
        }
      }
    }
    for (double& sum : sums) sum /= static_cast<double>(std::max<int64_t>(bin.count, 1));
    return sums;
  }

  Results max_of(const Bin& bin) const {
    const bool has_zero =
        bin.count == 0 || std::ssize(bin.rows) * std::ssize(bin.columns) < bin.count;
    Results largest;
    largest.fill(has_zero ? 0 : -std::numeric_limits<double>::infinity());
    // Such a sum is NaN only if a term is, and takes no branch to find that out.
    Results sizes{};
    for (const Sample& row : bin.rows) {
      for (const Sample& column : bin.columns) {
        const Corners corners(first, row, column);
#pragma omp simd
        for (int i = 0; i < count; ++i) {
          const auto term = [&](int corner) { return corners.term(corner, i * stride); };
          const auto larger = [](double a, double b) { return b > a ? b : a; };
          const auto size = [&](int corner) { return std::abs(term(corner)); };
          sizes[i] += (size(0) + size(1)) + (size(2) + size(3));
          largest[i] =
              larger(largest[i], larger(larger(term(0), term(1)), larger(term(2), term(3))));
        }
      }
    }
    for (int i = 0; i < count; ++i) largest[i] = std::isnan(sizes[i]) ? sizes[i] : largest[i];
    return largest;
  }

  const T* first;
  int64_t stride;
};

/// Fills `count` channels of one box's result.
template <int count, class T>
void align_channels(const sdk::RoiAlignArgs& args, const Bins& rows, const Bins& columns,
                    const T* image, T* result) {
  const sdk::Operand out = args.out();
  const ChannelBlock<T, count> block{image, args.x().stride(1)};
  const bool is_max = args.pooling() == RoiAlignPooling::max;
  const int64_t channel_stride = out.stride(1);
  for (int64_t row = 0; row < out.extent(2); ++row) {
    for (int64_t column = 0; column < out.extent(3); ++column) {
      const Bin bin{rows.near_image(row), columns.near_image(column),
                    rows.count() * columns.count()};
      const auto pooled = is_max ? block.max_of(bin) : block.mean_of(bin);
      T* const place = result + row * out.stride(2) + column * out.stride(3);
      for (int i = 0; i < count; ++i) place[i * channel_stride] = static_cast<T>(pooled[i]);
    }
  }
}

template <class T>
void align_boxes(const sdk::RoiAlignArgs& args, int64_t begin, int64_t end) {
  // Channels that share a cache line when they come last, and whose lines all stay when they do
  // not.
  constexpr int block = 8;
  const sdk::Operand x = args.x();
  const sdk::Operand out = args.out();
  const IndexedAxis images{x.extent(0), byte_stride(x, 0)};
  Bins rows;
  Bins columns;
  for (int64_t box = begin; box < end; ++box) {
    const auto* image = reinterpret_cast<const T*>(
        x.data() + images.offset_of(args.images().data() + box * byte_stride(args.images(), 0)));
    const T* corners = args.boxes().data<T>() + box * args.boxes().stride(0);
    const int64_t step = args.boxes().stride(1);
    rows.place(args, 2, corners[step], corners[3 * step]);
    columns.place(args, 3, corners[0], corners[2 * step]);
    T* const result = out.data<T>() + box * out.stride(0);
    for (int64_t channel = 0; channel < x.extent(1);) {
      const bool is_whole = channel + block <= x.extent(1);
      const auto align = is_whole ? align_channels<block, T> : align_channels<1, T>;
      align(args, rows, columns, image + channel * x.stride(1), result + channel * out.stride(1));
      channel += is_whole ? block : 1;
    }
  }
}

}  // namespace

void kernels::roi_align(const sdk::RoiAlignArgs& args) {
  const auto align = args.x().dtype() == DType::f32 ? align_boxes<float> : align_boxes<double>;
  parallel_for(threads_for(16 * args.out().element_count(), args.threads()), args.out().extent(0),
               [&](int64_t begin, int64_t end, int /*part*/) { align(args, begin, end); });
}

}  // namespace opdock::cpu
