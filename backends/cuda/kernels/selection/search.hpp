// nonzero and non_max_suppression, whose outputs have a size that depends on the data. Blocks
// count what they find, one block adds the counts up, and the host waits for the total alone.
#pragma once

#include "kernels/selection/sort.hpp"

namespace opdock::gpu {

/// The size of a block that sums so many numbers. It has whole warps on every device.
inline unsigned scanning_threads(int64_t numbers) {
  constexpr int64_t widest_warp = 64;
  return static_cast<unsigned>(
      std::min<int64_t>(sdk::ceil_div(numbers, widest_warp) * widest_warp, block_threads));
}

struct NonzeroPlan {
  static constexpr int elements_per_thread = 8;
  static constexpr int chunk = elements_per_thread * block_threads;

  Walk<1> elements;  ///< In row-major order.
  int rank = 0;
  Divisor extents[max_axes];
  int64_t chunks = 0;
  Grid grid;
};

/// The workspace has a count for each chunk, and one more.
void launch_nonzero(const NonzeroPlan& plan, const sdk::Invocation& call);

/// A lane is the scores of one class in one image.
struct SuppressionPlan {
  enum { boxes, scores };

  /// The two opposite corners that are nearest to the origin and farthest from it, and the area.
  struct alignas(16) Box {
    float low[2];
    float high[2];
    float area;
  };

  Walk<2> lanes;
  Offsets<2> to_next_box;
  int64_t to_next_coordinate = 0;
  int64_t classes = 0;
  int64_t box_count = 0;
  int64_t limit = 0;  ///< No more than there are boxes.
  float max_overlap = 0;
  Grid grid;

  // The parts of the workspace, which begins with that of the sort.
  uint64_t order_offset = 0;   ///< For each lane, its boxes from the highest score down.
  uint64_t kept_offset = 0;    ///< For each lane, `limit` Boxes.
  uint64_t counts_offset = 0;  ///< One for each lane, and one more.
};

void launch_suppression(const SuppressionPlan& plan, const SortPlan& ranking,
                        const sdk::Invocation& call);

}  // namespace opdock::gpu
