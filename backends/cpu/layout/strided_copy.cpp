#include "layout/strided_copy.hpp"

#include <utility>

#include "machine/threads.hpp"

namespace opdock::cpu {

constexpr int64_t copied_tile_capacity = 4096;

StridedCopy::StridedCopy(Axes axes, DType dtype, int thread_budget)
    : tiling_(std::move(axes), copied_tile_capacity),
      copy_tile_(find_copy_tile(size_of(dtype))),
      threads_(threads_for(tiling_.element_count(), thread_budget)) {}

void StridedCopy::run(void* target, const void* source) const {
  parallel_for(threads_, tiling_.tile_count(), [&](int64_t begin, int64_t end, int /*part*/) {
    tiling_.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
      copy_tile_(static_cast<std::byte*>(target) + offsets[0], tiling_.strides(0),
                 static_cast<const std::byte*>(source) + offsets[1], tiling_.strides(1), shape);
    });
  });
}

}  // namespace opdock::cpu
