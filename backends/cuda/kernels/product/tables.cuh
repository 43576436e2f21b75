// Where the elements of a tile's factors lie. A line is a row of a or a column of b. Walking the
// axes of a convolution takes divisions, so one thread finds each line and each term, and leaves
// its place in shared memory.
#pragma once

#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// Where a tile starts.
struct Corner {
  static __device__ __forceinline__ Corner of(const TiledProductPlan& plan,
                                              const Offsets<3>& tile) {
    return {plan.batches.at(tile[0]), tile[1], tile[2]};
  }

  Offsets<4> batch;
  int64_t row;
  int64_t column;
};

/// How many of the next `most` steps there are, if `left` remain.
__device__ __forceinline__ unsigned at_most(int most, int64_t left) {
  return static_cast<unsigned>(left < most ? left : most);
}

/// Offsets are from the start of a factor's batch. A term goes by the number of its entry.
class ProductTables {
 public:
  using Layout = sdk::ProductLayout;
  using Plan = TiledProductPlan;

  static constexpr int entries = 256;

  /// The first threads of a block take a line each. One past the edge repeats the tile's first.
  __device__ __forceinline__ void find_lines(const Plan& plan, const Corner& corner) {
    const unsigned line = threadIdx.x;
    if (line >= Plan::edge) return;
    const int64_t row = corner.row + (corner.row + line < plan.rows.size() ? line : 0);
    const int64_t column = corner.column + (corner.column + line < plan.columns ? line : 0);
    a_lines_[line] = plan.padding.origin + plan.rows.at(row)[Layout::a];
    b_lines_[line] = column * plan.column_strides[Layout::b];
    const Offsets<Padding::axes> position = plan.padding.row_positions.at(row);
#pragma unroll
    for (int axis = 0; axis < Padding::axes; ++axis) {
      row_positions_[line].along[axis] =
          static_cast<uint32_t>(position[axis]) - plan.padding.before[axis];
    }
  }

  __device__ __forceinline__ void find_term(const Plan& plan, unsigned entry, int64_t term) {
    const Offsets<4> at = plan.depth.at(term);
    a_terms_[entry] = at[Layout::a];
    b_terms_[entry] = at[Layout::b];
    const Offsets<Padding::axes> tap = plan.padding.term_positions.at(term);
#pragma unroll
    for (int axis = 0; axis < Padding::axes; ++axis)
      term_positions_[entry].along[axis] = static_cast<uint32_t>(tap[axis]);
  }

  __device__ __forceinline__ int64_t in_a(unsigned line, unsigned entry) const {
    return a_lines_[line] + a_terms_[entry];
  }
  __device__ __forceinline__ int64_t in_b(unsigned line, unsigned entry) const {
    return b_lines_[line] + b_terms_[entry];
  }

  /// False for an element of a that is padding.
  __device__ __forceinline__ bool is_inside(const Plan& plan, unsigned line, unsigned entry) const {
    const Position row = row_positions_[line];
    const Position tap = term_positions_[entry];
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < Padding::axes; ++axis) {
      // A position before the image wraps to one far beyond it.
      inside &= row.along[axis] + tap.along[axis] < plan.padding.extents[axis];
    }
    return inside;
  }

 private:
  struct alignas(16) Position {
    uint32_t along[Padding::axes];
  };

  int64_t a_lines_[Plan::edge];
  int64_t b_lines_[Plan::edge];
  int64_t a_terms_[entries];
  int64_t b_terms_[entries];
  Position row_positions_[Plan::edge];
  Position term_positions_[entries];
};

}  // namespace opdock::gpu
