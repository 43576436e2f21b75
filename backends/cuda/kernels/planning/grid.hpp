// How many blocks and threads a launch has, and how its threads share the work.
//
// Note [Teams]
// A unit of work that needs many terms, such as one sum or one row of a softmax, goes to a team: a
// power of two of a block's threads. Members are `spacing` threads apart, and the threads between
// them serve the next units. So neighbouring threads read neighbouring memory whether it is a
// unit's terms that lie side by side (a spacing of 1) or the units themselves. Where there are too
// few units to fill the device, the terms are also split over the grid's y axis. All of this
// depends on the signature and the device alone, so results do not change from run to run.
#pragma once

#include <cstdint>

#include "runtime/launch.hpp"

namespace opdock::gpu {

inline constexpr int block_threads = 256;
inline constexpr int large_block_threads = 1024;

/// A team grows no further once each member has at most this many steps.
inline constexpr int short_share = 4;

/// Kernels loop over whatever the grid does not cover.
struct Grid {
  unsigned blocks = 1;
  unsigned threads = 1;
};

/// Whether the device has them, and the kernels were compiled for them.
bool has_tensor_cores(const Device& device);

/// How many threads the whole device holds at once.
int64_t resident_threads(const Device& device);

Grid one_thread_each(int64_t items);
Grid one_block_each(int64_t items);

struct TeamWork {
  int64_t units = 1;
  int64_t steps = 1;  ///< Of each unit.
  bool units_are_adjacent = false;
  int max_threads = block_threads;
  /// Take as many members as can be kept busy, even if the device is full without them.
  bool wants_short_shares = false;
  bool may_split = false;
};

struct Teams {
  Teams() = default;
  Teams(const TeamWork& work, const Device& device);

  __host__ __device__ __forceinline__ int size() const { return 1 << size_bits; }
  __host__ __device__ __forceinline__ int spacing() const { return 1 << spacing_bits; }
  dim3 blocks() const { return {grid.blocks, splits}; }

  int size_bits = 0;
  int spacing_bits = 0;
  int64_t units = 1;
  unsigned splits = 1;
  Grid grid;
};

}  // namespace opdock::gpu
