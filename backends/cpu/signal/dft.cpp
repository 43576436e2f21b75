// dft: blocks of signals are transposed into a thread's buffers, transformed, and transposed back.
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "kernels/signal.hpp"
#include "layout/loop_nest.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "signal/fourier_plan.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {
namespace {

template <class T>
class DftKernel final : public sdk::Prepared {
 public:
  DftKernel(const sdk::DftArgs& args, sdk::Preparation& preparation)
      : plan_(args.x().extent(-2)),
        copy_(find_copy_tile(sizeof(T))),
        is_real_(args.x().extent(-1) == 1),
        is_inverse_(args.inverse()),
        headroom_(static_cast<T>(32 * std::bit_ceil(static_cast<uint64_t>(args.x().extent(-2))))) {
    Axes axes = axes_of(args.out().shape(), {args.out(), args.x()});
    parts_ = axes.back();
    along_ = axes[axes.size() - 2];
    axes.resize(axes.size() - 2);
    outer_ = LoopNest(axes);
    signals_ = outer_.take_innermost();
    // Enough signals to fill vectors, unless their buffers would then leave the caches.
    const int64_t length = plan_.padded_length();
    const int64_t wanted =
        length > 8192 ? 1 : std::clamp<int64_t>(512 / length, 1, largest_block / 8) * 8;
    block_ = std::min(wanted, signals_.extent);
    blocks_ = ceil_div(signals_.extent, block_);
    threads_ = static_cast<int>(std::min<int64_t>(
        outer_.size() * blocks_, threads_for(4 * args.out().element_count(), args.threads())));
    // The gap also keeps the four buffers out of each other's sets of the cache.
    buffer_bytes_ = in_whole_cache_lines((length * block_ + 5 * fourier_overrun) * element);
    preparation.request_workspace(4 * buffer_bytes_ * threads_);
    preparation.add_prepared_bytes(plan_.table_bytes());
  }

  void run(const sdk::Invocation& call) const override {
    parallel_for(threads_, outer_.size() * blocks_, [&](int64_t begin, int64_t end, int part) {
      std::byte* const own = call.workspace() + 4 * buffer_bytes_ * part;
      for (int64_t unit = begin; unit < end; ++unit) {
        const int64_t first = unit % blocks_ * block_;
        Offsets start = outer_.at(unit / blocks_);
        advance(start, signals_, first);
        transform(call.output().data() + start[0], call.operand(0).data() + start[1],
                  std::min(block_, signals_.extent - first), own);
      }
    });
  }

 private:
  static constexpr int64_t element = sizeof(T);
  static constexpr int64_t largest_block = 64;
  /// One for each signal of a block.
  using Factors = std::array<T, largest_block>;

  /// Divides by `headroom_` the signals whose sums could overflow, and gives the factors that undo
  /// that, if there are any. The other signals stay as they are, since they may be tiny.
  std::optional<Factors> shrink_huge(SplitComplex<T> signals, int64_t count) const {
    const T limit = std::numeric_limits<T>::max() / headroom_;
    const auto is_huge = [&](int64_t i) {
      return int{std::abs(signals.re[i]) > limit} | int{std::abs(signals.im[i]) > limit};
    };
    const int64_t size = along_.extent * count;
    int has_huge = 0;
#pragma omp simd reduction(| : has_huge)
    for (int64_t i = 0; i < size; ++i) has_huge |= is_huge(i);
    if (has_huge == 0) return std::nullopt;

    Factors factors;
    factors.fill(1);
    for (int64_t i = 0; i < size; ++i) {
      if (is_huge(i) != 0) factors[i % count] = headroom_;
    }
    for (T* const part : {signals.re, signals.im}) {
      for (int64_t i = 0; i < size; ++i) part[i] /= factors[i % count];
    }
    return factors;
  }

  void transform(std::byte* out, const std::byte* x, int64_t count, std::byte* own) const {
    const auto buffer = [&](int64_t i) { return reinterpret_cast<T*>(own + i * buffer_bytes_); };
    SplitComplex<T> signals{buffer(0), buffer(1)};
    SplitComplex<T> spare{buffer(2), buffer(3)};
    const TileShape shape{along_.extent, count};
    const TileStrides in_buffer{count * element, element};
    const auto load = [&](T* part, const std::byte* source) {
      copy_(reinterpret_cast<std::byte*>(part), in_buffer, source,
            {along_.strides[1], signals_.strides[1]}, shape);
    };
    const auto store = [&](T* part, std::byte* target, const std::optional<Factors>& factors) {
      const int64_t size = shape.size();
      if (is_inverse_) {
        const auto length = static_cast<T>(along_.extent);
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) part[i] /= length;
      }
      if (factors) {
        for (int64_t i = 0; i < size; ++i) part[i] *= (*factors)[i % count];
      }
      copy_(target, {signals_.strides[0], along_.strides[0]},
            reinterpret_cast<const std::byte*>(part), {in_buffer.column, in_buffer.row},
            {count, along_.extent});
    };

    load(signals.re, x);
    if (is_real_) {
      std::fill_n(signals.im, shape.size(), T{0});
    } else {
      load(signals.im, x + parts_.strides[1]);
    }
    const std::optional<Factors> factors = shrink_huge(signals, count);
    // With the parts exchanged before and after, a transform is its inverse.
    if (is_inverse_) std::swap(signals.re, signals.im);
    plan_.transform(signals, spare, count);
    if (is_inverse_) std::swap(signals.re, signals.im);
    store(signals.re, out, factors);
    store(signals.im, out + parts_.strides[0], factors);
  }

  FourierPlan<T> plan_;
  CopyTile copy_;
  bool is_real_;
  bool is_inverse_;
  /// A power of two. No partial sum is so many times its signal's largest element.
  T headroom_;
  // In these, the operands are the output and then x.
  Axis parts_;
  Axis along_;
  Axis signals_;
  LoopNest outer_;
  /// The most signals at once, and how many such blocks `signals_` makes.
  int64_t block_;
  int64_t blocks_;
  int threads_;
  int64_t buffer_bytes_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::dft(const sdk::DftArgs& args,
                                            sdk::Preparation& preparation) {
  if (args.x().extent(-2) > int64_t{1} << 22)
    sdk::decline("the tables for over 2^22 elements would be too large to keep");
  if (args.x().dtype() == DType::f32) return std::make_unique<DftKernel<float>>(args, preparation);
  return std::make_unique<DftKernel<double>>(args, preparation);
}

}  // namespace opdock::cpu
