// extend, which pads a tensor with its own elements.
#include <algorithm>

#include "kernels/arrangement.hpp"
#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {
namespace {

/// Neighbouring places of the output whose sources are `step` apart.
struct SourceRun {
  int64_t source;
  int64_t step;
  int64_t count;
};

struct ExtendedAxis {
  /// The longest run from `place` on that stops before `end`.
  SourceRun run_from(int64_t place, int64_t end) const {
    SourceRun run = endless_run_from(place - before);
    run.count = std::min(run.count, end - place);
    return run;
  }

  SourceRun endless_run_from(int64_t index) const {
    if (index >= 0 && index < source_extent) return {index, 1, source_extent - index};
    const int64_t last = source_extent - 1;
    if (mode == ExtendMode::edge || last == 0)
      return index < 0 ? SourceRun{0, 0, -index} : SourceRun{last, 0, extent};
    const int64_t period = mode == ExtendMode::wrap ? source_extent : 2 * last;
    const int64_t phase = (index % period + period) % period;
    if (phase <= last) return {phase, 1, source_extent - phase};
    return {period - phase, -1, period - phase};
  }

  int64_t extent = 1;
  int64_t source_extent = 1;
  int64_t before = 0;
  int64_t out_stride = 0;
  int64_t x_stride = 0;
  ExtendMode mode = ExtendMode::edge;
};

/// The two innermost axes make planes. A band of a plane's rows is filled while it is in the cache,
/// with one copy for each pair of a run of rows and a run of columns.
class ExtendKernel final : public sdk::Prepared {
 public:
  ExtendKernel(const sdk::ExtendArgs& args, Ints out_strides)
      : copy_tile_(find_copy_tile(size_of(args.x().dtype()))),
        threads_(threads_for(args.out().element_count(), args.threads())) {
    const sdk::Operand x = args.x();
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (args.out().extent(axis) == 1) continue;
      outer_.push_back({args.out().extent(axis), x.extent(axis), args.pads()[axis],
                        out_strides[axis] * element_size(x), byte_stride(x, axis), args.mode()});
    }
    sdk::sort_descending(outer_, [](const ExtendedAxis& axis) { return axis.out_stride; });
    for (ExtendedAxis* inner : {&columns_, &rows_}) {
      if (outer_.empty()) break;
      *inner = outer_.back();
      outer_.pop_back();
    }
    constexpr int64_t band_elements = 4096;
    band_rows_ = ceil_div(band_elements, columns_.extent);
    bands_per_plane_ = ceil_div(rows_.extent, band_rows_);
    band_count_ = args.out().element_count() / (rows_.extent * columns_.extent) * bands_per_plane_;
  }

  void run(const sdk::Invocation& call) const override {
    parallel_for(threads_, band_count_, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t band = begin; band < end; ++band) {
        std::byte* out = call.output().data();
        const std::byte* x = call.operand(0).data();
        int64_t plane = band / bands_per_plane_;
        for (auto axis = outer_.rbegin(); axis != outer_.rend(); plane /= axis++->extent) {
          const int64_t place = plane % axis->extent;
          out += place * axis->out_stride;
          x += axis->run_from(place, place + 1).source * axis->x_stride;
        }
        const int64_t top = band % bands_per_plane_ * band_rows_;
        fill_rows(out, x, top, std::min(top + band_rows_, rows_.extent));
      }
    });
  }

 private:
  void fill_rows(std::byte* out, const std::byte* x, int64_t top, int64_t bottom) const {
    for (int64_t row = top; row < bottom;) {
      const SourceRun down = rows_.run_from(row, bottom);
      for (int64_t column = 0; column < columns_.extent;) {
        const SourceRun across = columns_.run_from(column, columns_.extent);
        copy_tile_(out + row * rows_.out_stride + column * columns_.out_stride,
                   {rows_.out_stride, columns_.out_stride},
                   x + down.source * rows_.x_stride + across.source * columns_.x_stride,
                   {down.step * rows_.x_stride, across.step * columns_.x_stride},
                   {down.count, across.count});
        column += across.count;
      }
      row += down.count;
    }
  }

  std::vector<ExtendedAxis> outer_;
  ExtendedAxis rows_;
  ExtendedAxis columns_;
  int64_t band_rows_ = 0;
  int64_t bands_per_plane_ = 0;
  int64_t band_count_ = 0;
  CopyTile copy_tile_;
  int threads_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::extend(const sdk::ExtendArgs& args,
                                               sdk::Preparation& preparation) {
  const sdk::Operand out = args.out();
  if (!preparation.outputs_are_free() || args.x().is_row_major())
    return std::make_unique<ExtendKernel>(args, out.strides());
  // So that channels-last data stays channels-last.
  const std::vector<int64_t> strides = strides_like(out.shape(), args.x());
  preparation.request_strides(out, strides);
  return std::make_unique<ExtendKernel>(args, strides);
}

}  // namespace opdock::cpu
