// gather and take.
#include <cstring>
#include <opdock/sdk/gather_axes.hpp>
#include <utility>

#include "kernels/movement.hpp"
#include "layout/tiling.hpp"
#include "machine/threads.hpp"
#include "movement/indexed_axis.hpp"
#include "simd/copy_tile.hpp"
#include "simd/short_copy.hpp"

namespace opdock::cpu {
namespace {

enum : size_t { out_operand, x_operand, indices_operand };

struct Row {
  std::byte* out;
  const std::byte* x;
  const std::byte* indices;
  int64_t count;
};

template <size_t size>
void pick_elements(Row row, const Tiling& tiling, IndexedAxis axis) {
  const int64_t out_stride = tiling.strides(out_operand).column;
  const int64_t x_stride = tiling.strides(x_operand).column;
  const int64_t index_stride = tiling.strides(indices_operand).column;
#pragma GCC unroll 4
  for (int64_t i = 0; i < row.count; ++i) {
    std::memcpy(row.out + i * out_stride,
                row.x + i * x_stride + axis.offset_of(row.indices + i * index_stride), size);
  }
}

/// For dense rows with one index each. The loop is so short that many of its reads, which may all
/// miss the cache, are under way at once.
void pick_short_rows(Row first, int64_t rows, const Tiling& tiling, IndexedAxis axis) {
  const int64_t bytes = first.count * tiling.strides(out_operand).column;
  const int64_t out_stride = tiling.strides(out_operand).row;
  const int64_t x_stride = tiling.strides(x_operand).row;
  const int64_t index_stride = tiling.strides(indices_operand).row;
  for (int64_t i = 0; i < rows; ++i) {
    copy_short(first.out + i * out_stride,
               first.x + i * x_stride + axis.offset_of(first.indices + i * index_stride), bytes);
  }
}

class GatherKernel final : public sdk::Prepared {
 public:
  /// `axes` are the output's. x stays put along those that the indices replace.
  GatherKernel(Axes axes, sdk::Operand x, int64_t axis, int thread_budget)
      : tiling_(std::move(axes), 4096),
        axis_{x.extent(axis), byte_stride(x, axis)},
        copy_tile_(find_copy_tile(size_of(x.dtype()))),
        pick_(visit_dtype(x.dtype(), [](auto type) { return &pick_elements<sizeof(type)>; })),
        unaligned_size_(
            x.raw()->alignment < size_of(x.dtype()) ? static_cast<int64_t>(size_of(x.dtype())) : 0),
        threads_(threads_for(tiling_.element_count(), thread_budget)) {
    const int64_t size = element_size(x);
    has_short_rows_ = tiling_.strides(indices_operand).column == 0 &&
                      tiling_.strides(out_operand).column == size &&
                      tiling_.strides(x_operand).column == size &&
                      tiling_.largest_tile().columns * size <= longest_short_copy;
  }

  void run(const sdk::Invocation& call) const override {
    parallel_for(threads_, tiling_.tile_count(), [&](int64_t begin, int64_t end, int /*part*/) {
      tiling_.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
        const auto row_at = [&](int64_t row) {
          const auto place = [&](size_t i) { return offsets[i] + row * tiling_.strides(i).row; };
          return Row{call.output().data() + place(out_operand),
                     call.operand(0).data() + place(x_operand),
                     call.operand(1).data() + place(indices_operand), shape.columns};
        };
        if (has_short_rows_) return pick_short_rows(row_at(0), shape.rows, tiling_, axis_);
        for (int64_t row = 0; row < shape.rows; ++row) fill(row_at(row));
      });
    });
  }

 private:
  void fill(Row row) const {
    const TileStrides to = tiling_.strides(out_operand);
    const TileStrides from = tiling_.strides(x_operand);
    const bool has_one_index = tiling_.strides(indices_operand).column == 0;
    if (has_one_index && unaligned_size_ == 0) {
      copy_tile_(row.out, to, row.x + axis_.offset_of(row.indices), from, {1, row.count});
    } else if (has_one_index && to.column == unaligned_size_ && from.column == unaligned_size_) {
      std::memcpy(row.out, row.x + axis_.offset_of(row.indices), row.count * unaligned_size_);
    } else {
      pick_(row, tiling_, axis_);
    }
  }

  Tiling tiling_;
  IndexedAxis axis_;
  CopyTile copy_tile_;
  void (*pick_)(Row, const Tiling&, IndexedAxis);
  /// Of an element if x is less aligned than that, and so must be read as bytes; else 0.
  int64_t unaligned_size_;
  int threads_;
  bool has_short_rows_ = false;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> gather(const sdk::GatherArgs& args,
                                      sdk::Preparation& /*preparation*/) {
  Axes axes = sdk::gather_axes(args.out(), args.x(), args.indices(), args.axis());
  return std::make_unique<GatherKernel>(std::move(axes), args.x(), args.axis(), args.threads());
}

std::unique_ptr<sdk::Prepared> take(const sdk::TakeArgs& args, sdk::Preparation& /*preparation*/) {
  Axes axes = sdk::take_axes(args.out(), args.x(), args.indices(), args.axis());
  return std::make_unique<GatherKernel>(std::move(axes), args.x(), args.axis(), args.threads());
}

}  // namespace kernels
}  // namespace opdock::cpu
