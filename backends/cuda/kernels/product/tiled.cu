// Tiled products in plain arithmetic, for all that tensor cores do not take.
//
// A block computes a tile of 64 by 64 outputs, and each thread 4 by 4 of those. Slabs of 32 terms
// pass through shared memory; the next one is on its way while this one is multiplied.
#include "kernels/device/sum.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/product/split_sums.cuh"
#include "kernels/product/tables.cuh"
#include "kernels/product/tensor_product.cuh"

namespace opdock::gpu {
namespace {

using Layout = sdk::ProductLayout;
using Plan = TiledProductPlan;

/// A line is a row of a or a column of b.
constexpr int lines_per_thread = 4;
constexpr int threads_per_edge = Plan::edge / lines_per_thread;
static_assert(threads_per_edge * threads_per_edge == block_threads);
/// A thread loads one term in each run, and adds a run up by itself.
constexpr int run_terms = threads_per_edge;
constexpr int slab_runs = 2;
constexpr int slab_terms = slab_runs * run_terms;
constexpr int slabs_between_settling = 2;
static_assert(ProductTables::entries == block_threads && block_threads % slab_terms == 0);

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

/// A thread's part in filling a slab: a term in each run, of four lines.
template <class T>
class Loader {
 public:
  __device__ explicit Loader(bool along_depth) : seat_(along_depth) {}

  /// `element(line, term)` reads one.
  template <class Element>
  __device__ __forceinline__ void load(Element element) {
#pragma unroll
    for (int i = 0; i < count; ++i) elements_[i] = element(line(i), term(i));
  }

  __device__ __forceinline__ void stage(Slab<Computed<T>>& slab) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      slab.terms[term(i)][line(i) / lines_per_thread].of[line(i) % lines_per_thread] =
          convert<Computed<T>>(elements_[i]);
    }
  }

 private:
  static constexpr int count = slab_runs * lines_per_thread;

  __device__ __forceinline__ unsigned term(int i) const {
    return seat_.first + i / lines_per_thread * run_terms;
  }
  __device__ __forceinline__ unsigned line(int i) const {
    return seat_.second + i % lines_per_thread * threads_per_edge;
  }

  Seat seat_;
  T elements_[count] = {};
};

/// The outputs of one thread.
template <class T>
class Patch {
 public:
  using Number = Computed<T>;

  __device__ explicit Patch(const Plan& plan) : seat_(plan.out_along_rows) {}

  /// Terms that follow a large one can all round away, so the longest run of plain additions bounds
  /// the error, and 64 in a row would exceed the tolerance.
  __device__ __forceinline__ void add(const Slab<Number>& a, const Slab<Number>& b,
                                      unsigned terms) {
#pragma unroll 1
    for (unsigned first = 0; first < terms; first += run_terms) {
      Number run_sums[outputs] = {};
#pragma unroll
      for (int term = 0; term < run_terms; ++term) {
        const Lines<Number> rows = a.terms[first + term][seat_.first];
        const Lines<Number> columns = b.terms[first + term][seat_.second];
#pragma unroll
        for (int i = 0; i < outputs; ++i) {
          run_sums[i] += rows.of[i / lines_per_thread] * columns.of[i % lines_per_thread];
        }
      }
#pragma unroll
      for (int i = 0; i < outputs; ++i) sums_[i].add(run_sums[i]);
    }
  }

  __device__ __forceinline__ void settle() {
#pragma unroll
    for (Sum<Number>& sum : sums_) sum.settle();
  }

  /// Of the blocks that share tile number `tile`, only the last stores anything.
  __device__ __forceinline__ void store(const Plan& plan, const ProductOperands& operands,
                                        const SplitSums& splits, int64_t tile,
                                        const Corner& corner) const {
    Number totals[outputs];
#pragma unroll
    for (int i = 0; i < outputs; ++i) totals[i] = sums_[i].value();
    if (!splits.merge<block_threads>(totals, tile * Plan::outputs + threadIdx.x,
                                     plan.tiles.size() * Plan::outputs))
      return;
    // The epilogue waits for memory, so it takes four outputs at a time.
    const bool packs_rows = plan.packs_rows;
#pragma unroll
    for (int i = 0; i < lines_per_thread; ++i) {
      const int64_t row = corner.row + seat_.first * lines_per_thread + (packs_rows ? 0 : i);
      const int64_t column = corner.column + seat_.second * lines_per_thread + (packs_rows ? i : 0);
      if (row >= plan.rows.size() || column >= plan.columns) return;
      Offsets<4> at = plan.rows.at(row);
      at.advance(corner.batch, 1);
      at.advance(plan.column_strides, column);
      Number pack[lines_per_thread];
#pragma unroll
      for (int j = 0; j < lines_per_thread; ++j)
        pack[j] = packs_rows ? totals[j * lines_per_thread + i] : totals[i * lines_per_thread + j];
      operands.finish_pack<T>(
          pack, at, plan.pack_strides, plan.epilogue,
          packs_rows ? lines_per_thread : at_most(lines_per_thread, plan.columns - column));
    }
  }

 private:
  static constexpr int outputs = lines_per_thread * lines_per_thread;

  Seat seat_;
  Sum<Number> sums_[outputs];
};

template <class T>
__global__ void __launch_bounds__(block_threads, sizeof(T) > 4 ? 1 : 2)
    multiply_tiles(const Plan plan, const ProductOperands operands, const SplitSums splits) {
  __shared__ Slab<Computed<T>> a_slab;
  __shared__ Slab<Computed<T>> b_slab;
  __shared__ ProductTables tables;
  const TermRange terms(plan);
  const auto find_terms = [&](int64_t first) {
    const int64_t term = first + threadIdx.x;
    tables.find_term(plan, threadIdx.x, term < terms.end ? term : 0);
  };
  for (int64_t tile = blockIdx.x; tile < plan.tiles.size(); tile += gridDim.x) {
    const Corner corner = Corner::of(plan, plan.tiles.at(tile));
    const std::byte* const a_start = operands.a + corner.batch[Layout::a];
    const std::byte* const b_start = operands.b + corner.batch[Layout::b];
    tables.find_lines(plan, corner);
    find_terms(terms.first);
    __syncthreads();
    Loader<T> a(plan.a_along_depth);
    Loader<T> b(plan.b_along_depth);
    Patch<T> patch(plan);

    // Each round loads the slab at `next`, and multiplies the one that the round before loaded.
    unsigned staged = 0;
#pragma unroll 1
    for (int64_t next = terms.first, round = 0;; next += slab_terms, ++round) {
      const unsigned count = next < terms.end ? at_most(slab_terms, terms.end - next) : 0;
      const unsigned entry = static_cast<unsigned>(round) * slab_terms % ProductTables::entries;
      if (count != 0) {
        a.load([&](unsigned line, unsigned term) {
          const std::byte* const place = a_start + tables.in_a(line, entry + term);
          return tables.is_inside(plan, line, entry + term) && term < count ? fetch<T>(place) : T{};
        });
        b.load([&](unsigned line, unsigned term) {
          const std::byte* const place = b_start + tables.in_b(line, entry + term);
          return term < count ? fetch<T>(place) : T{};
        });
      }
      patch.add(a_slab, b_slab, staged);
      if (round % slabs_between_settling == 0) patch.settle();
      __syncthreads();
      if (count == 0) break;
      a.stage(a_slab);
      b.stage(b_slab);
      staged = count;
      if (entry + slab_terms == ProductTables::entries) find_terms(next + slab_terms);
      __syncthreads();
    }
    patch.store(plan, operands, splits, tile, corner);
  }
}

template <class T>
void launch(const Plan& plan, const sdk::Invocation& call) {
#ifndef __HIP_PLATFORM_AMD__
  if constexpr (Half<T>) {
    if (plan.uses_tensor_cores) {
      tensor_product::launch<T>(plan, call);
      return check_launch();
    }
  }
#endif
  multiply_tiles<T><<<plan.blocks(), plan.grid.threads, 0, stream_of(call)>>>(
      plan, ProductOperands(call, plan.epilogue), SplitSums(call, plan.splits));
  check_launch();
}

}  // namespace

bool has_tensor_cores([[maybe_unused]] const Device& device) {
#ifdef __HIP_PLATFORM_AMD__
  return false;
#else
  return tensor_cores::are_compiled && device.warp_width == tensor_cores::lanes;
#endif
}

Launcher<Plan> tiled_product_launcher(DType dtype) {
  return product_launcher<Plan>(dtype, []<class T>(T /*type*/) { return &launch<T>; });
}

}  // namespace opdock::gpu
