// A rectangle of elements: the unit in which strided data is moved.
#pragma once

#include <cstdint>

namespace opdock::cpu {

struct TileShape {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t size() const { return rows * columns; }
  bool operator==(const TileShape&) const = default;
};

/// In bytes, from one row to the next and from one column to the next.
struct TileStrides {
  int64_t row = 0;
  int64_t column = 0;
};

}  // namespace opdock::cpu
