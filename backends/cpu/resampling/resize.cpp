// Resizing along one axis, with a table of taps that `prepare` works out.
#include <algorithm>
#include <cmath>
#include <optional>

#include "kernels/resampling.hpp"
#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "resampling/cubic_weight.hpp"
#include "simd/blend_lines.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {
namespace {

enum : size_t { out_operand, x_operand };

struct Tap {
  /// In bytes.
  int64_t offset;
  float weight;
};

double weight_at(const sdk::ResizeArgs& args, double distance) {
  const double d = std::abs(distance) / args.stretch();
  return args.filter() == ResizeFilter::linear ? std::max(1 - d, 0.0)
                                               : cubic_weight(d, args.cubic_a());
}

/// The same number for each output.
std::vector<Tap> taps_of(const sdk::ResizeArgs& args) {
  const int64_t last = args.x().extent(args.axis()) - 1;
  const int64_t stride = byte_stride(args.x(), args.axis());
  const int64_t divisor = args.positions()[2];
  const bool is_nearest = args.filter() == ResizeFilter::nearest;
  const double radius = args.filter() == ResizeFilter::cubic ? 2 : 1;
  const auto reach = static_cast<int64_t>(std::ceil(radius * args.stretch()));
  std::vector<Tap> taps;
  taps.reserve(args.size() * (is_nearest ? 1 : 2 * reach));
  for (int64_t output = 0; output < args.size(); ++output) {
    const int64_t numerator =
        args.positions()[0] + output * args.positions()[1] + (is_nearest ? divisor / 2 : 0);
    const int64_t whole = numerator / divisor - (numerator % divisor < 0 ? 1 : 0);
    const auto inside = [&](int64_t step) { return std::clamp<int64_t>(whole + step, 0, last); };
    if (is_nearest) {
      taps.push_back({inside(0) * stride, 1});
      continue;
    }
    const double fraction =
        static_cast<double>(numerator - whole * divisor) / static_cast<double>(divisor);
    const auto weight = [&](int64_t step) {
      const bool is_excluded = args.exclude_outside() && inside(step) != whole + step;
      return is_excluded ? 0 : weight_at(args, static_cast<double>(step) - fraction);
    };
    double total = 0;
    for (int64_t step = 1 - reach; step <= reach; ++step) total += weight(step);
    for (int64_t step = 1 - reach; step <= reach; ++step)
      taps.push_back({inside(step) * stride, static_cast<float>(weight(step) / total)});
  }
  return taps;
}

const float* floats_at(const std::byte* place) { return reinterpret_cast<const float*>(place); }

/// Blends rows of `count` dense elements, two at a time.
void blend_rows(float* out, const std::byte* x, std::span<const Tap> taps, int64_t count) {
  for (size_t tap = 0; tap < taps.size(); tap += 2) {
    const float* a = floats_at(x + taps[tap].offset);
    const float* b = floats_at(x + taps[tap + 1].offset);
    const float of_a = taps[tap].weight;
    const float of_b = taps[tap + 1].weight;
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside OpenMP's loops.
    if (tap == 0) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = of_a * a[i] + of_b * b[i];
    } else {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] += of_a * a[i] + of_b * b[i];
    }
  }
}

/// Blends single elements for `count` outputs. `known_width` is `width`, or 0.
template <int64_t known_width>
void blend_elements(std::byte* out, int64_t stride, const std::byte* x, const Tap* taps,
                    int64_t width, int64_t count) {
  if constexpr (known_width != 0) width = known_width;
  for (int64_t i = 0; i < count; ++i, taps += width) {
    float sum = taps[0].weight * *floats_at(x + taps[0].offset);
#pragma GCC unroll 4
    for (int64_t tap = 1; tap < width; ++tap)
      sum += taps[tap].weight * *floats_at(x + taps[tap].offset);
    *reinterpret_cast<float*>(out + i * stride) = sum;
  }
}

/// The taps of a dense line, arranged for a LineBlender.
struct VectorTaps {
  /// Empty unless every tap of every vector of outputs reads within one vector of the `inputs`.
  static std::optional<VectorTaps> of(std::span<const Tap> taps, int64_t width, int64_t inputs) {
    VectorTaps made{find_line_blender(), std::ssize(taps) / width, width};
    const int64_t lanes = made.blender.lanes;
    if (lanes == 1 || std::min(inputs, made.outputs) < lanes) return std::nullopt;
    for (int64_t next = 0; next < made.outputs; next += lanes) {
      for (int64_t tap = 0; tap < width; ++tap) {
        const Tap* const first = &taps[std::min(next, made.outputs - lanes) * width + tap];
        const auto input = [&](int64_t lane) {
          return first[lane * width].offset / int64_t{sizeof(float)};
        };
        const int64_t start = std::min({input(0), input(lanes - 1), inputs - lanes});
        made.starts.push_back(start);
        for (int64_t lane = 0; lane < lanes; ++lane) {
          if (input(lane) - start >= lanes) return std::nullopt;
          made.places.push_back(static_cast<int32_t>(input(lane) - start));
          made.weights.push_back(first[lane * width].weight);
        }
      }
    }
    return made;
  }

  size_t bytes() const {
    return starts.capacity() * sizeof(int64_t) + places.capacity() * sizeof(int32_t) +
           weights.capacity() * sizeof(float);
  }
  void blend(std::byte* out, const std::byte* x) const {
    blender.blend(reinterpret_cast<float*>(out), floats_at(x),
                  {outputs, width, starts.data(), places.data(), weights.data()});
  }

  LineBlender blender;
  int64_t outputs;
  int64_t width;
  std::vector<int64_t> starts;
  std::vector<int32_t> places;
  std::vector<float> weights;
};

class ResizeKernel final : public sdk::Prepared {
 public:
  ResizeKernel(const sdk::ResizeArgs& args, sdk::Preparation& preparation)
      : taps_(taps_of(args)),
        width_(std::ssize(taps_) / args.size()),
        blend_elements_(width_ == 1   ? blend_elements<1>
                        : width_ == 2 ? blend_elements<2>
                        : width_ == 4 ? blend_elements<4>
                                      : blend_elements<0>),
        threads_(threads_for(args.out().element_count() * width_, args.threads())) {
    preparation.add_prepared_bytes(taps_.capacity() * sizeof(Tap));
    const sdk::Operand out = args.out();
    Axes axes = axes_of(out.shape(), {out, args.x()});
    if (preparation.outputs_are_free())
      choose_output_strides(preparation, out, strides_like(out.shape(), args.x()), axes);
    resized_ = axes[args.axis()];
    axes.erase(axes.begin() + args.axis());
    sort_by_stride(axes, out_operand);
    lanes_ = LoopNest(axes);
    constexpr Offsets dense{sizeof(float), sizeof(float)};
    if (!lanes_.axes().empty() && lanes_.axes().back().strides == dense)
      row_ = lanes_.take_innermost().extent;
    // For a few lines, the second table would cost more than it saves.
    if (resized_.strides == dense && row_ == 1 && lanes_.size() >= 8)
      vector_taps_ = VectorTaps::of(taps_, width_, args.x().extent(args.axis()));
    if (vector_taps_) preparation.add_prepared_bytes(vector_taps_->bytes());
  }

  void run(const sdk::Invocation& call) const override {
    const int64_t size = resized_.extent;
    parallel_for(threads_, lanes_.size() * size, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t lane = begin / size, first = begin % size; begin < end; ++lane, first = 0) {
        const Offsets offsets = lanes_.at(lane);
        const int64_t count = std::min(size - first, end - begin);
        blend(call.output().data() + offsets[out_operand],
              call.operand(0).data() + offsets[x_operand], first, count);
        begin += count;
      }
    });
  }

 private:
  void blend(std::byte* out, const std::byte* x, int64_t first, int64_t count) const {
    const int64_t stride = resized_.strides[out_operand];
    if (vector_taps_ && count == resized_.extent) return vector_taps_->blend(out, x);
    if (row_ == 1)
      return blend_elements_(out + first * stride, stride, x, &taps_[first * width_], width_,
                             count);
    for (int64_t i = first; i < first + count; ++i) {
      if (width_ == 1) {
        copy_(out + i * stride, {0, sizeof(float)}, x + taps_[i].offset, {0, sizeof(float)},
              {1, row_});
      } else {
        blend_rows(reinterpret_cast<float*>(out + i * stride), x,
                   std::span(taps_).subspan(i * width_, width_), row_);
      }
    }
  }

  std::vector<Tap> taps_;
  int64_t width_;
  decltype(&blend_elements<0>) blend_elements_;
  std::optional<VectorTaps> vector_taps_;
  CopyTile copy_ = find_copy_tile(sizeof(float));
  int threads_;
  Axis resized_;
  LoopNest lanes_;
  /// How many neighbouring elements share their taps.
  int64_t row_ = 1;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::resize(const sdk::ResizeArgs& args,
                                               sdk::Preparation& preparation) {
  if (args.filter() != ResizeFilter::nearest && args.stretch() > 32)
    sdk::decline("a filter stretched by over 32 needs a sum in blocks");
  return std::make_unique<ResizeKernel>(args, preparation);
}

}  // namespace opdock::cpu
