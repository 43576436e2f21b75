// sort and top_k.
//
// Note [Sorting]
// Each element becomes an item: an unsigned key with its index below it. No two items are equal,
// so any method is stable, and only the size of the key needs kernels of its own. A block sorts a
// tile of items in shared memory, by a bitonic network; a tile is a part of one lane, or several
// short lanes. Of each sorted run only the first k items are kept. While that shortens the lane
// enough, tiles are sorted again. After that, each pass merges pairs of runs.
#pragma once

#include <vector>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct SortLanes {
  enum { x, values, indices, operands };

  Walk<operands> lanes;
  Offsets<operands> strides;  ///< Along a lane.
  DType dtype = {};
  bool is_descending = false;
};

/// One launch. It cuts each lane into spans, and leaves the first `kept` items of each in order.
struct SortPass {
  static constexpr int largest_tile = 2048;
  static constexpr int most_threads = 512;

  int64_t count = 0;  ///< The items in a lane before the pass.
  int64_t span = 0;
  int64_t spans = 0;  ///< In a lane. The pass that has only one writes the outputs.
  int64_t kept = 0;
  int64_t count_after = 0;
  /// The items in a block's shared memory. It is 0 for a merge, whose spans are two sorted runs.
  int tile = 0;
  int span_bits = 0;  ///< Of the spans in a tile, which are a power of two long.
  Grid grid;
};

struct SortPlan {
  /// `axes` have the operands of SortLanes. Declines lanes of 2^31 elements or more.
  SortPlan(sdk::Axes axes, int64_t axis, int64_t k, DType dtype, bool is_descending);

  size_t item_bytes() const { return size_of(lanes.dtype) <= 4 ? 8 : 16; }
  /// The passes go back and forth between two buffers.
  uint64_t workspace_bytes() const { return std::min<size_t>(passes.size() - 1, 2) * buffer_bytes; }

  SortLanes lanes;
  std::vector<SortPass> passes;
  uint64_t buffer_bytes = 0;
};

struct SortAddresses {
  const std::byte* x;
  std::byte* values;  ///< Null if only the indices are wanted.
  std::byte* indices;
  std::byte* workspace;
};

void launch_sort(const SortPlan& plan, const SortAddresses& addresses, cudaStream_t stream);

}  // namespace opdock::gpu
