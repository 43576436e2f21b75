// Cuts a loop nest into rectangles that fit a cache.
#pragma once

#include <algorithm>

#include "layout/loop_nest.hpp"
#include "simd/tile.hpp"

namespace opdock::cpu {

/// Follows the memory order of operand 0. Tiles are whole rows, or parts of one; they are square if
/// another operand runs across those rows.
class Tiling {
 public:
  /// A tile has at most `capacity` elements.
  Tiling(Axes axes, int64_t capacity);

  TileStrides strides(size_t operand) const {
    return {rows_.strides[operand], columns_.strides[operand]};
  }
  TileShape largest_tile() const { return tile_; }
  int64_t tile_count() const { return tile_count_; }
  bool is_one_row() const { return planes_.size() == 1 && rows_.extent == 1; }
  int64_t element_count() const { return planes_.size() * rows_.extent * columns_.extent; }

  /// Calls `visit(offsets, shape)` for the tiles from `begin` up to `end`.
  template <class Visit>
  void for_each(int64_t begin, int64_t end, Visit visit) const {
    int64_t plane = 0;
    int64_t row = 0;
    int64_t column = 0;
    if (begin != 0) {
      plane = begin / across_ / down_;
      row = begin / across_ % down_ * tile_.rows;
      column = begin % across_ * tile_.columns;
    }
    // Finding a plane takes divisions, so the next along the innermost axis is reached by a step.
    const Axis across_planes = planes_.axes().empty() ? Axis() : planes_.axes().back();
    int64_t steps_left = 0;
    Offsets origin{};
    for (int64_t left = end - begin; left > 0; ++plane, row = 0) {
      if (steps_left-- > 0) {
        advance(origin, across_planes, 1);
      } else {
        origin = planes_.at(plane);
        steps_left = across_planes.extent - 1 - (plane == 0 ? 0 : plane % across_planes.extent);
      }
      for (; left > 0 && row < rows_.extent; row += tile_.rows, column = 0) {
        for (; left > 0 && column < columns_.extent; column += tile_.columns, --left) {
          Offsets offsets = origin;
          advance(offsets, rows_, row);
          advance(offsets, columns_, column);
          visit(offsets, TileShape{std::min(tile_.rows, rows_.extent - row),
                                   std::min(tile_.columns, columns_.extent - column)});
        }
      }
    }
  }

 private:
  LoopNest planes_;
  Axis rows_;
  Axis columns_;
  TileShape tile_;
  int64_t down_ = 0;
  int64_t across_ = 0;
  int64_t tile_count_ = 0;
};

}  // namespace opdock::cpu
