// Tiled products in plain arithmetic, for all that tensor cores do not take.
//
// A block computes a tile of 64 by 64 outputs, and each thread 4 by 4 of those. Slabs of 16 terms
// pass through shared memory; the next one is on its way while this one is multiplied.
#include "kernels/device/sum.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/product/split_sums.cuh"
#include "kernels/product/tensor_product.cuh"

namespace opdock::gpu {
namespace {

using Layout = sdk::ProductLayout;
using Plan = TiledProductPlan;

constexpr int slab_terms = 16;
constexpr int slabs_between_settling = 4;
/// A line is a row of a or a column of b.
constexpr int lines_per_thread = 4;
constexpr int threads_per_edge = Plan::edge / lines_per_thread;
static_assert(threads_per_edge * threads_per_edge == block_threads &&
              threads_per_edge == slab_terms);
static_assert(Plan::split_step % (slab_terms * slabs_between_settling) == 0);

/// A thread's two coordinates in its block. Neighbouring threads differ in the first if it is fast.
struct Seat {
  __device__ explicit Seat(bool first_is_fast) {
    const auto fast = static_cast<int>(threadIdx.x % threads_per_edge);
    const auto slow = static_cast<int>(threadIdx.x / threads_per_edge);
    first = first_is_fast ? fast : slow;
    second = first_is_fast ? slow : fast;
  }

  int first;
  int second;
};

template <class Number>
struct alignas(16) Lines {
  Number of[lines_per_thread];
};

/// One more group to each term spreads a line's terms over the banks.
template <class Number>
struct Slab {
  Lines<Number> terms[slab_terms][threads_per_edge + 1];
};

/// A thread's part in filling a slab: one term of four lines.
template <class T>
class Loader {
 public:
  __device__ explicit Loader(bool along_depth) : seat_(along_depth) {}

  __device__ __forceinline__ void stage(Slab<Computed<T>>& slab) const {
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      slab.terms[term()][line(i) / lines_per_thread].of[line(i) % lines_per_thread] =
          convert<Computed<T>>(elements[i]);
    }
  }

  __device__ __forceinline__ int term() const { return seat_.first; }
  __device__ __forceinline__ int line(int i) const { return seat_.second + i * threads_per_edge; }

  T elements[lines_per_thread] = {};

 private:
  Seat seat_;
};

template <class T>
class RowLoader : public Loader<T> {
 public:
  __device__ __forceinline__ RowLoader(const Plan& plan, int64_t batch_offset, int64_t first_row)
      : Loader<T>(plan.a_along_depth) {
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      const int64_t row = first_row + this->line(i);
      // A row past the end repeats the first; its results are not written.
      const int64_t source = row < plan.rows.size() ? row : first_row;
      offsets_[i] = batch_offset + plan.padding.origin + plan.rows.at(source)[Layout::a];
      const Offsets<Padding::axes> position = plan.padding.row_positions.at(source);
#pragma unroll
      for (int axis = 0; axis < Padding::axes; ++axis) {
        positions_[i][axis] = static_cast<uint32_t>(position[axis]) - plan.padding.before[axis];
      }
    }
  }

  __device__ __forceinline__ void load(const Plan& plan, const std::byte* a, int64_t first_term) {
    const int64_t term = first_term + this->term();
    const bool exists = term < plan.depth.size();
    const int64_t offset = plan.depth.at(exists ? term : 0)[Layout::a];
    const Offsets<Padding::axes> tap = plan.padding.term_positions.at(exists ? term : 0);
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      bool is_inside = exists;
#pragma unroll
      for (int axis = 0; axis < Padding::axes; ++axis) {
        // A position before the image wraps to one far beyond it.
        is_inside &=
            positions_[i][axis] + static_cast<uint32_t>(tap[axis]) < plan.padding.extents[axis];
      }
      this->elements[i] = is_inside ? fetch<T>(a + (offsets_[i] + offset)) : T{};
    }
  }

 private:
  int64_t offsets_[lines_per_thread];
  uint32_t positions_[lines_per_thread][Padding::axes];
};

template <class T>
class ColumnLoader : public Loader<T> {
 public:
  __device__ ColumnLoader(const Plan& plan, int64_t batch_offset, int64_t first_column)
      : Loader<T>(plan.b_along_depth), batch_offset_(batch_offset), first_column_(first_column) {}

  __device__ __forceinline__ void load(const Plan& plan, const std::byte* b, int64_t first_term) {
    const int64_t term = first_term + this->term();
    const bool exists = term < plan.depth.size();
    const int64_t offset = batch_offset_ + plan.depth.at(exists ? term : 0)[Layout::b];
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      const int64_t column = first_column_ + this->line(i);
      this->elements[i] = exists && column < plan.columns
                              ? fetch<T>(b + offset + column * plan.column_strides[Layout::b])
                              : T{};
    }
  }

 private:
  int64_t batch_offset_;
  int64_t first_column_;
};

/// The outputs of one thread.
template <class T>
class Patch {
 public:
  using Number = Computed<T>;

  __device__ explicit Patch(const Plan& plan) : seat_(plan.out_along_rows) {}

  /// A slab is added up by itself first. Terms that follow a large one can all round away, so the
  /// longest run of plain additions bounds the error, and 64 in a row would exceed the tolerance.
  __device__ __forceinline__ void add(const Slab<Number>& a, const Slab<Number>& b) {
    Number slab_sums[outputs] = {};
#pragma unroll
    for (int term = 0; term < slab_terms; ++term) {
      const Lines<Number> rows = a.terms[term][seat_.first];
      const Lines<Number> columns = b.terms[term][seat_.second];
#pragma unroll
      for (int i = 0; i < outputs; ++i) {
        slab_sums[i] += rows.of[i / lines_per_thread] * columns.of[i % lines_per_thread];
      }
    }
#pragma unroll
    for (int i = 0; i < outputs; ++i) sums_[i].add(slab_sums[i]);
  }

  __device__ __forceinline__ void settle() {
#pragma unroll
    for (Sum<Number>& sum : sums_) sum.settle();
  }

  /// Of the blocks that share tile number `tile`, only the last stores anything.
  __device__ __forceinline__ void store(const Plan& plan, const ProductOperands& operands,
                                        const SplitSums& splits, int64_t tile,
                                        const Offsets<4>& batch, int64_t first_row,
                                        int64_t first_column) const {
    Number totals[outputs];
#pragma unroll
    for (int i = 0; i < outputs; ++i) totals[i] = sums_[i].value();
    if (!splits.merge<block_threads>(totals, tile * Plan::outputs + threadIdx.x,
                                     plan.tiles.size() * Plan::outputs))
      return;
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      const int64_t row = first_row + seat_.first * lines_per_thread + i;
      if (row >= plan.rows.size()) continue;
      Offsets<4> start = plan.rows.at(row);
      start.advance(batch, 1);
#pragma unroll
      for (int j = 0; j < lines_per_thread; ++j) {
        const int64_t column = first_column + seat_.second * lines_per_thread + j;
        if (column >= plan.columns) continue;
        Offsets<4> at = start;
        at.advance(plan.column_strides, column);
        operands.finish<T>(totals[i * lines_per_thread + j], at, plan.epilogue);
      }
    }
  }

 private:
  static constexpr int outputs = lines_per_thread * lines_per_thread;

  Seat seat_;
  Sum<Number> sums_[outputs];
};

template <class T>
__global__ void __launch_bounds__(block_threads)
    multiply_tiles(const Plan plan, const ProductOperands operands, const SplitSums splits) {
  __shared__ Slab<Computed<T>> a_slab;
  __shared__ Slab<Computed<T>> b_slab;
  const TermRange terms(plan);
  for (int64_t tile = blockIdx.x; tile < plan.tiles.size(); tile += gridDim.x) {
    const Offsets<3> corner = plan.tiles.at(tile);
    const Offsets<4> batch = plan.batches.at(corner[0]);
    RowLoader<T> a(plan, batch[Layout::a], corner[1]);
    ColumnLoader<T> b(plan, batch[Layout::b], corner[2]);
    Patch<T> patch(plan);

    // Each round loads the slab at `next`, and multiplies the one that the round before loaded.
#pragma unroll 1
    for (int64_t next = 0;; next += slab_terms) {
      const bool has_next = next < terms.end - terms.first;
      if (has_next) {
        a.load(plan, operands.a, terms.first + next);
        b.load(plan, operands.b, terms.first + next);
      }
      if (next != 0) {
        patch.add(a_slab, b_slab);
        if (next % (slab_terms * slabs_between_settling) == 0) patch.settle();
        __syncthreads();
      }
      if (!has_next) break;
      a.stage(a_slab);
      b.stage(b_slab);
      __syncthreads();
    }
    patch.store(plan, operands, splits, tile, batch, corner[1], corner[2]);
  }
}

template <class T>
void launch(const Plan& plan, const sdk::Invocation& call) {
#ifndef __HIP_PLATFORM_AMD__
  if constexpr (Half<T>) {
    if (tensor_product::try_launch<T>(plan, call)) return check_launch();
  }
#endif
  multiply_tiles<T><<<plan.blocks(), plan.grid.threads, 0, stream_of(call)>>>(
      plan, ProductOperands(call, plan.epilogue), SplitSums(call, plan.splits));
  check_launch();
}

}  // namespace

Launcher<Plan> tiled_product_launcher(DType dtype) {
  return product_launcher<Plan>(dtype, []<class T>(T /*type*/) { return &launch<T>; });
}

}  // namespace opdock::gpu
