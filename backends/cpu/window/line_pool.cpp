#include "window/line_pool.hpp"

#include <atomic>

#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "simd/pool_lines.hpp"
#include "window/pool_overflow.hpp"

namespace opdock::cpu {
namespace {

class LinePoolKernel final : public sdk::Prepared {
 public:
  /// `across` has the window's other axes.
  LinePoolKernel(const sdk::Invocation& call, const Window& across, const WindowAxis& along,
                 Pooling pooling, const Axes& axes, sdk::Preparation& preparation)
      : fold_(pooling == Pooling::max ? Fold::max : Fold::sum),
        pool_(find_pool_lines(fold_)),
        along_(along),
        pitch_(std::max(
            along.pad_before + along.inputs + pooled_overrun,
            (along.outputs + pooled_overrun) * along.stride + (along.taps - 1) * along.dilation)),
        lines_at_once_(std::max<int64_t>(1, padded_elements / pitch_)),
        own_bytes_(in_whole_cache_lines(lines_at_once_ * pitch_ * int64_t{sizeof(float)})) {
    int most_threads = 1;
    for (const PoolBox& box : pool_boxes(across, pooling, axes)) {
      LoopNest starts(box.outputs);
      const int64_t lines = starts.size();
      const Axis line = starts.take_innermost();
      const int64_t work = lines * along.inputs * std::ssize(box.shifts);
      const auto threads =
          static_cast<int>(std::min<int64_t>(lines, threads_for(work, call.threads())));
      most_threads = std::max(most_threads, threads);
      preparation.add_prepared_bytes(sizeof(Lines) + box.shifts.size() * sizeof(int64_t));
      boxes_.push_back({box, starts, line, threads});
    }
    if (pooling != Pooling::max) {
      for (const PoolSpan& span : pool_spans(along, pooling))
        counts_.insert(counts_.end(), span.outputs, static_cast<float>(span.counted));
      counts_.insert(counts_.end(), pooled_overrun, 1);
      preparation.add_prepared_bytes(counts_.capacity() * sizeof(float));
    }
    preparation.request_workspace(most_threads * own_bytes_);
  }

  void run(const sdk::Invocation& call) const override {
    std::atomic<bool> may_have_overflowed = false;
    for (const Lines& lines : boxes_) {
      const int64_t count = lines.starts.size() * lines.line.extent;
      parallel_for(lines.threads, count, [&](int64_t begin, int64_t end, int part) {
        auto* const padded = reinterpret_cast<float*>(call.workspace() + part * own_bytes_);
        std::fill_n(padded, std::min(lines_at_once_, end - begin) * pitch_,
                    identity_of<float>(fold_));
        while (begin < end) {
          const PooledLines some = next_lines(call, lines, begin, end, padded);
          if (!pool_(some)) may_have_overflowed = true;
          begin += some.count;
        }
      });
    }
    if (may_have_overflowed) mend_overflowed_means(call);
  }

 private:
  /// They stay in the first level cache.
  static constexpr int64_t padded_elements = 2048;

  struct Lines {
    PoolBox box;
    LoopNest starts;
    Axis line;
    int threads;
  };

  /// As many lines from `begin` on as are pooled at once.
  PooledLines next_lines(const sdk::Invocation& call, const Lines& lines, int64_t begin,
                         int64_t end, float* padded) const {
    const int64_t first = begin % lines.line.extent;
    const int64_t count = std::min({lines_at_once_, end - begin, lines.line.extent - first});
    Offsets start = lines.starts.at(begin / lines.line.extent);
    advance(start, lines.line, first);
    return {.out = call.output().data() + lines.box.origin[pool_out] + start[pool_out],
            .x = call.operand(0).data() + lines.box.origin[pool_x] + start[pool_x],
            .count = count,
            .out_stride = lines.line.strides[pool_out],
            .x_stride = lines.line.strides[pool_x],
            .shifts = lines.box.shifts,
            .along = along_,
            .counted = static_cast<float>(lines.box.counted),
            .counts = counts_.data(),
            .padded = padded,
            .pitch = pitch_};
  }

  Fold fold_;
  PoolLines pool_;
  WindowAxis along_;
  int64_t pitch_;
  int64_t lines_at_once_;
  int64_t own_bytes_;
  std::vector<Lines> boxes_;
  std::vector<float> counts_;
};

/// Pads, strides and dilations may be far larger than the image.
bool has_modest_padding(const WindowAxis& axis) {
  constexpr int64_t most = 64;
  return std::max({axis.pad_before, axis.pad_after, axis.stride, axis.dilation}) <= most;
}

}  // namespace

std::unique_ptr<sdk::Prepared> make_line_pool(const sdk::Invocation& call, Window window,
                                              Pooling pooling, const Axes& axes,
                                              sdk::Preparation& preparation) {
  const WindowAxis along = window.back();
  window.pop_back();
  const bool is_dense = axes.back().strides == Offsets{sizeof(float), sizeof(float)};
  const bool is_pooled = along.taps > 1 || along.stride > 1;
  if (call.output().dtype() != DType::f32 || !is_dense || !is_pooled || !has_modest_padding(along))
    return nullptr;
  return std::make_unique<LinePoolKernel>(call, window, along, pooling, axes, preparation);
}

}  // namespace opdock::cpu
