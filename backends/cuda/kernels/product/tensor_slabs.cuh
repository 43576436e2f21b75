// How the factors of a product of halves reach the tensor cores: through slabs in shared memory.
//
// A line is a row of a or a column of b, and a slab holds 32 terms of 64 lines. It keeps the
// direction in which its factor is dense, so that a chunk of eight neighbours is one asynchronous
// copy. `ldmatrix` transposes where that is needed.
#pragma once

#ifndef __HIP_PLATFORM_AMD__

#include "kernels/device/tensor_cores.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/product/tables.cuh"

namespace opdock::gpu::tensor_product {

using Layout = sdk::ProductLayout;
using Plan = TiledProductPlan;

inline constexpr int threads = 4 * tensor_cores::lanes;
inline constexpr int slab_lines = Plan::edge;
inline constexpr int slab_terms = 32;

struct alignas(16) Chunk {
  unsigned words[4];
};

struct Slab {
  Chunk chunks[slab_lines * slab_terms / Plan::chunk];
};

/// The slabs that are multiplied together, for a tile whose edge has so many `parts` of 64.
template <int parts>
struct Stage {
  Slab a[parts];
  Slab b[parts];
};

/// Where a slab keeps its elements: in a row for each line if its factor is dense `along_depth`,
/// and else in a row for each term.
template <bool along_depth>
struct SlabOrder {
  static constexpr unsigned rows = along_depth ? slab_lines : slab_terms;
  static constexpr unsigned columns = along_depth ? slab_terms : slab_lines;
  static constexpr unsigned row_chunks = columns / Plan::chunk;

  /// The chunks of a row trade places, by a pattern that changes every 128 bytes. So eight
  /// neighbouring rows have a column in different banks, and need no padding for that.
  /// The row is `top + row`. Where `top` is a constant, all but its last three bits become an
  /// offset in the instruction, so that few addresses take registers.
  static __device__ __forceinline__ unsigned chunk_of(unsigned top, unsigned row, unsigned column) {
    row += top % 8;
    const unsigned swizzled = (column / Plan::chunk) ^ (row * row_chunks / 8 % row_chunks);
    return top / 8 * 8 * row_chunks + (row * row_chunks + swizzled);
  }

  /// Starts to fill the slab, a chunk at a time. `source(line, term)` is the address of an element
  /// that `exists(line, term)`; the others are 0.
  template <class Exists, class Source>
  static __device__ __forceinline__ void copy(Slab& slab, Exists exists, Source source) {
    const unsigned column = threadIdx.x % row_chunks * Plan::chunk;
#pragma unroll
    for (unsigned top = 0; top < rows; top += threads / row_chunks) {
      const unsigned row = top + threadIdx.x / row_chunks;
      Chunk& target = slab.chunks[chunk_of(top, threadIdx.x / row_chunks, column)];
      if (ask(exists, row, column)) {
        __pipeline_memcpy_async(&target, ask(source, row, column), sizeof(Chunk));
      } else {
        target = {};
      }
    }
  }

  /// The same, an element at a time. Eight loads are issued before the first is stored.
  template <class Exists, class Source>
  static __device__ __forceinline__ void gather(Slab& slab, Exists exists, Source source) {
    constexpr unsigned rows_at_once = threads / columns;
    const unsigned column = threadIdx.x % columns;
    constexpr unsigned in_flight = 8;
#pragma unroll 1
    for (unsigned top = 0; top < rows; top += in_flight * rows_at_once) {
      uint16_t halves[in_flight];
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        const unsigned row = top + i * rows_at_once + threadIdx.x / columns;
        halves[i] = ask(exists, row, column) ? fetch<uint16_t>(ask(source, row, column)) : 0;
      }
      Chunk* const part = slab.chunks + top * row_chunks;
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        Chunk& target = part[chunk_of(i * rows_at_once, threadIdx.x / columns, column)];
        reinterpret_cast<uint16_t*>(&target)[column % Plan::chunk] = halves[i];
      }
    }
  }

  /// Reads 16 terms of 16 lines, in the order in which `multiply_add` takes the pieces of a or of
  /// b. See Note [Fragments].
  template <size_t operand>
  static __device__ __forceinline__ void read(unsigned (&pieces)[4], const Slab& slab,
                                              unsigned line, unsigned term) {
    const unsigned piece = threadIdx.x / 8 % 4;
    line += 8 * (operand == Layout::a ? piece % 2 : piece / 2);
    term += 8 * (operand == Layout::a ? piece / 2 : piece % 2);
    const unsigned row = (along_depth ? line : term) + threadIdx.x % 8;
    tensor_cores::load_pieces<!along_depth>(
        pieces, &slab.chunks[chunk_of(0, row, along_depth ? term : line)]);
  }

 private:
  template <class Question>
  static __device__ __forceinline__ auto ask(Question question, unsigned row, unsigned column) {
    return along_depth ? question(row, column) : question(column, row);
  }
};

/// Fills the stages of a large tile, from matrices that lie in chunks and have one stride each way.
class MatrixLoader {
 public:
  static constexpr int parts = Plan::large_edge / slab_lines;

  __device__ __forceinline__ MatrixLoader(const Plan& plan, const ProductOperands& operands,
                                          const Corner& corner)
      : plan_(plan),
        a_(operands.a + corner.batch[Layout::a] + corner.row * plan.row_strides[Layout::a]),
        b_(operands.b + corner.batch[Layout::b] + corner.column * plan.column_strides[Layout::b]),
        rows_(at_most(Plan::large_edge, plan.rows.size() - corner.row)),
        columns_(at_most(Plan::large_edge, plan.columns - corner.column)) {}

  __device__ __forceinline__ void begin(int64_t /*first_term*/, int64_t /*end*/) const {}

  template <bool a_along_depth, bool b_along_depth>
  __device__ __forceinline__ void request(Stage<parts>& stage, int64_t first_term,
                                          int64_t end) const {
    const unsigned terms = at_most(slab_terms, end - first_term);
    const Offsets<4>& steps = plan_.term_strides;
    copy<a_along_depth>(stage.a, a_ + first_term * steps[Layout::a], rows_,
                        plan_.row_strides[Layout::a], terms, steps[Layout::a]);
    copy<b_along_depth>(stage.b, b_ + first_term * steps[Layout::b], columns_,
                        plan_.column_strides[Layout::b], terms, steps[Layout::b]);
  }

 private:
  template <bool along_depth>
  static __device__ __forceinline__ void copy(Slab (&slabs)[parts], const std::byte* first,
                                              unsigned lines, int64_t line_stride, unsigned terms,
                                              int64_t term_stride) {
    // As a constant, the dense stride costs no registers.
    (along_depth ? term_stride : line_stride) = sizeof(uint16_t);
#pragma unroll
    for (unsigned top = 0; top < Plan::large_edge; top += slab_lines) {
      SlabOrder<along_depth>::copy(
          slabs[top / slab_lines],
          [&](unsigned line, unsigned term) { return top + line < lines && term < terms; },
          [&](unsigned line, unsigned term) {
            return first + ((top + line) * line_stride + term * term_stride);
          });
    }
  }

  const Plan& plan_;
  const std::byte* a_;
  const std::byte* b_;
  unsigned rows_;
  unsigned columns_;
};

/// Fills the stages of a small tile, from any factors.
class TableLoader {
 public:
  static constexpr int parts = 1;

  /// One half of the terms is in use while the other is found.
  using Tables = ProductTables;
  static_assert(Tables::entries == 2 * threads);

  __device__ __forceinline__ TableLoader(const Plan& plan, const ProductOperands& operands,
                                         const Corner& corner, Chunked chunked, Tables& tables)
      : plan_(plan),
        tables_(tables),
        chunked_(chunked),
        a_(operands.a + corner.batch[Layout::a]),
        b_(operands.b + corner.batch[Layout::b]),
        rows_(at_most(slab_lines, plan.rows.size() - corner.row)),
        columns_(at_most(slab_lines, plan.columns - corner.column)) {
    tables.find_lines(plan, corner);
  }

  /// Finds the next terms. A barrier must come between this and the first request for them.
  __device__ __forceinline__ void begin(int64_t first_term, int64_t end) const {
    static_assert(Plan::split_step % threads == 0);
    const int64_t term = first_term + threadIdx.x;
    if (term < end) tables_.find_term(plan_, static_cast<unsigned>(term) % Tables::entries, term);
  }

  template <bool a_along_depth, bool b_along_depth>
  __device__ __forceinline__ void request(Stage<parts>& stage, int64_t first_term,
                                          int64_t end) const {
    const unsigned terms = at_most(slab_terms, end - first_term);
    const unsigned entry = static_cast<unsigned>(first_term) % Tables::entries;
    fill<a_along_depth>(
        stage.a[0], chunked_.a,
        [&](unsigned line, unsigned term) {
          return line < rows_ && term < terms && tables_.is_inside(plan_, line, entry + term);
        },
        [&](unsigned line, unsigned term) { return a_ + tables_.in_a(line, entry + term); });
    fill<b_along_depth>(
        stage.b[0], chunked_.b,
        [&](unsigned line, unsigned term) { return line < columns_ && term < terms; },
        [&](unsigned line, unsigned term) { return b_ + tables_.in_b(line, entry + term); });
    if (entry % threads == 0) begin(first_term + threads, end);
  }

 private:
  template <bool along_depth, class Exists, class Source>
  static __device__ __forceinline__ void fill(Slab& slab, bool in_chunks, Exists exists,
                                              Source source) {
    if (in_chunks) {
      SlabOrder<along_depth>::copy(slab, exists, source);
    } else {
      SlabOrder<along_depth>::gather(slab, exists, source);
    }
  }

  const Plan& plan_;
  Tables& tables_;
  Chunked chunked_;
  const std::byte* a_;
  const std::byte* b_;
  unsigned rows_;
  unsigned columns_;
};

}  // namespace opdock::gpu::tensor_product

#endif
