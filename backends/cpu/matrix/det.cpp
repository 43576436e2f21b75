// Determinants, by a blocked LU factorisation with partial pivoting. See Note [Elimination].
#include <cstring>

#include "kernels/algebra.hpp"
#include "layout/loop_nest.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "reduction/float_product.hpp"
#include "simd/copy_tile.hpp"
#include "simd/elimination.hpp"

namespace opdock::cpu {
namespace {

template <class T>
class DetKernel final : public sdk::Prepared {
 public:
  DetKernel(const sdk::DetArgs& args, sdk::Preparation& preparation)
      : loops_(find_elimination_loops<T>()),
        copy_(find_copy_tile(sizeof(T))),
        size_(args.x().extent(-1)),
        // An odd number of strips, so that the columns spread over the sets of the cache.
        stride_((ceil_div(size_, loops_.strip_rows) | 1) * loops_.strip_rows),
        in_x_{byte_stride(args.x(), -1), byte_stride(args.x(), -2)} {
    Axes axes = axes_of(args.out().shape(), {args.out()});
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis)
      axes[axis].strides[1] = byte_stride(args.x(), axis);
    matrices_ = LoopNest(axes);
    const int64_t work = args.x().element_count() * std::clamp<int64_t>(size_ / 16, 1, 16);
    const int threads = threads_for(work, args.threads());
    (matrices_.size() >= threads ? outer_threads_ : inner_threads_) = threads;
    // An update may reach past the last column. The packed multipliers lie after that.
    const int64_t columns = size_ + (size_ > panel_columns ? updated_columns + panel_columns : 0);
    own_bytes_ = in_whole_cache_lines(columns * stride_ * element);
    preparation.request_workspace(outer_threads_ * own_bytes_);
  }

  void run(const sdk::Invocation& call) const override {
    parallel_for(outer_threads_, matrices_.size(), [&](int64_t begin, int64_t end, int part) {
      std::byte* const own = call.workspace() + part * own_bytes_;
      for (int64_t i = begin; i < end; ++i) {
        const Offsets start = matrices_.at(i);
        if (size_ != 0) {
          // The padding takes part in every step, where denormals would be slow.
          std::memset(own, 0, own_bytes_);
          copy_(own, {stride_ * element, element}, call.operand(0).data() + start[1], in_x_,
                {size_, size_});
        }
        *reinterpret_cast<T*>(call.output().data() + start[0]) =
            determinant(reinterpret_cast<T*>(own));
      }
    });
  }

 private:
  static constexpr int64_t element = sizeof(T);

  T determinant(T* matrix) const {
    FloatProduct product;
    Pivot<T> pivots[panel_columns];
    for (int64_t first = 0; first < size_; first += panel_columns) {
      const int64_t rows = size_ - first;
      const MatrixColumns<T> panel{matrix + first * (stride_ + 1), stride_,
                                   std::min(panel_columns, rows)};
      loops_.factor(panel, rows, pivots);
      for (int64_t step = 0; step < panel.count; ++step)
        product.absorb(pivots[step].row == step ? pivots[step].value : -pivots[step].value);
      if (rows > panel_columns)
        update_rest(panel, rows, pivots, matrix + (size_ + updated_columns) * stride_);
    }
    return static_cast<T>(product.total());
  }

  /// Applies the steps of a panel to all later columns.
  void update_rest(MatrixColumns<T> panel, int64_t rows, const Pivot<T>* pivots, T* packed) const {
    const int64_t strip = loops_.strip_rows;
    for (int64_t row = panel_columns; row < rows; row += strip) {
      copy_(reinterpret_cast<std::byte*>(packed + row * panel_columns), {strip * element, element},
            reinterpret_cast<const std::byte*>(panel.first + row), {stride_ * element, element},
            {panel_columns, strip});
    }
    const int64_t groups = ceil_div(rows - panel_columns, updated_columns);
    parallel_for(threads_for(rows * rows, inner_threads_), groups,
                 [&](int64_t begin, int64_t end, int /*part*/) {
                   for (int64_t group = begin; group < end; ++group) {
                     loops_.update(panel[panel_columns + group * updated_columns], panel, rows,
                                   pivots, packed);
                   }
                 });
  }

  EliminationLoops<T> loops_;
  CopyTile copy_;
  int64_t size_;
  int64_t stride_;
  /// Of the transposed matrix.
  TileStrides in_x_;
  LoopNest matrices_;
  // Threads share the matrices, or else the columns of each.
  int outer_threads_ = 1;
  int inner_threads_ = 1;
  int64_t own_bytes_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::det(const sdk::DetArgs& args,
                                            sdk::Preparation& preparation) {
  if (args.x().dtype() == DType::f32) return std::make_unique<DetKernel<float>>(args, preparation);
  return std::make_unique<DetKernel<double>>(args, preparation);
}

}  // namespace opdock::cpu
