// A block's share of the terms, and the merging of all shares. See Note [Split-K].
#pragma once

#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// The terms that this block adds for its tiles.
struct TermRange {
  __device__ __forceinline__ explicit TermRange(const TiledProductPlan& plan)
      : first(blockIdx.y * plan.split_terms),
        end(blockIdx.y + 1 == gridDim.y ? plan.depth.size() : first + plan.split_terms) {}

  int64_t first;
  int64_t end;
};

class SplitSums {
 public:
  SplitSums(const sdk::Invocation& call, unsigned splits)
      : partials_(splits > 1 ? call.workspace() : nullptr), counters_(counters_of(call)) {}

  /// All threads of a block call it together. It is true for the block that must write the outputs,
  /// and `sums` then cover all terms. Each split leaves `total` sums in the workspace. This
  /// thread's are `spacing` apart from `first` on, unless it `is_idle` and has none.
  template <int spacing = 1, class Number, int count>
  __device__ __forceinline__ bool merge(Number (&sums)[count], int64_t first, int64_t total,
                                        bool is_idle = false) const {
    if (gridDim.y == 1) return true;
    volatile Number* partials = reinterpret_cast<Number*>(partials_) + first;
    if (!is_idle) {
#pragma unroll
      for (int i = 0; i < count; ++i) partials[blockIdx.y * total + i * spacing] = sums[i];
    }
    if (!is_last_to_arrive(counters_ + blockIdx.x, static_cast<int>(gridDim.y))) return false;
    if (is_idle) return true;

    Sum<Number> merged[count];
    // Some 16 loads are in flight at a time. More would cost the whole kernel registers.
    [[maybe_unused]] constexpr int splits_in_flight = count == 1 ? 16 : 1;
#pragma unroll splits_in_flight
    for (unsigned split = 0; split < gridDim.y; ++split, partials += total) {
#pragma unroll
      for (int i = 0; i < count; ++i) sums[i] = partials[i * spacing];
#pragma unroll
      for (int i = 0; i < count; ++i) {
        merged[i].add(sums[i]);
        merged[i].settle();
      }
    }
#pragma unroll
    for (int i = 0; i < count; ++i) sums[i] = merged[i].value();
    return true;
  }

 private:
  std::byte* partials_;
  unsigned* counters_;
};

}  // namespace opdock::gpu
