#include "kernels/planning/grid.hpp"

#include <algorithm>
#include <opdock/sdk/loop_nest.hpp>

namespace opdock::gpu {
namespace {

/// What every device allows along every axis of a grid, and far more than fills any.
constexpr int64_t max_blocks = 65535;

Grid grid_of(int64_t blocks, int64_t threads) {
  return {static_cast<unsigned>(std::min(blocks, max_blocks)), static_cast<unsigned>(threads)};
}

}  // namespace

int64_t resident_threads(const Device& device) {
  return int64_t{device.multiprocessors} * device.max_threads_per_multiprocessor;
}

Grid one_thread_each(int64_t items) {
  return grid_of(sdk::ceil_div(items, block_threads), std::min<int64_t>(items, block_threads));
}

Grid one_block_each(int64_t items) { return grid_of(items, block_threads); }

Teams::Teams(const TeamWork& work, const Device& device) : units(work.units) {
  // Several rounds of blocks, so that the last, partial one costs little.
  constexpr int64_t rounds = 4;
  const int64_t enough_threads = rounds * resident_threads(device);
  const auto units_to_fill = [&] { return enough_threads / size(); };
  const auto span = [&] { return size() * spacing(); };

  while (work.units_are_adjacent && spacing() < std::min<int64_t>(units, device.warp_width)) {
    ++spacing_bits;
  }
  const int max_threads = std::min(work.max_threads, device.max_threads_per_block);
  while (int64_t{size()} * short_share < work.steps && span() < max_threads &&
         (span() < device.warp_width || units < units_to_fill() || work.wants_short_shares)) {
    ++size_bits;
  }

  if (work.may_split) {
    // A shorter share would not pay for its trip through the workspace.
    constexpr int64_t least_share = int64_t{4} * short_share;
    const int64_t useful = std::min(units_to_fill() / units, work.steps / (size() * least_share));
    splits = static_cast<unsigned>(std::clamp<int64_t>(useful, 1, max_blocks));
  }

  // A shuffle names every lane of its warp, so they must all exist.
  int threads = size() == 1 ? spacing() : std::max(span(), device.warp_width);
  while (threads < block_threads && threads / size() < units) threads *= 2;
  grid = grid_of(sdk::ceil_div(units, threads / size()), threads);
}

}  // namespace opdock::gpu
