// How the rows and the panels of a product are shared among threads.
#pragma once

#include "layout/range.hpp"

namespace opdock::cpu {

/// What one thread computes.
struct WorkShare {
  Range rows;
  Range panels;
};

/// A thread that takes some rows reads all weights, and one that takes some panels prepares all
/// rows. Rows are preferred, since a thread then finds those of the step before in its own cache.
inline WorkShare work_share(int64_t rows, int64_t panels, int64_t index, int64_t count) {
  constexpr int64_t least_rows = 30;
  constexpr int64_t tile_rows = 6;
  const WorkShare all{{0, rows}, {0, panels}};
  if (rows >= least_rows * count || panels < count)
    return {all.rows.part(index, count, tile_rows), all.panels};
  return {all.rows, all.panels.part(index, count)};
}

}  // namespace opdock::cpu
