// The plans of the kernels that move or convert elements, and compute nothing.
#pragma once

#include "kernels/elementwise/map.hpp"

namespace opdock::gpu {

/// Copies argument 0 to the output, which has its dtype.
std::unique_ptr<sdk::Prepared> prepare_copy(const sdk::Invocation& call);

Mapper copy_mapper(size_t element_size);
Mapper cast_mapper(DType from, DType to);

/// A copy of planes whose rows are dense in the output and whose columns are dense in x.
struct TransposePlan {
  enum { out, x };
  enum { plane, row, column };

  /// Smaller elements need a larger tile to keep as many bytes in flight.
  static constexpr int tile_edge(size_t element_size) { return element_size < 4 ? 64 : 32; }

  Walk<3, 3> tiles;  ///< Gives a tile's plane, first row and first column.
  Walk<2> planes;
  int64_t rows = 0;
  int64_t columns = 0;
  Offsets<2> row_strides;
  Offsets<2> column_strides;
  Grid grid;
};

Launcher<TransposePlan> transpose_launcher(size_t element_size);

struct GatherPlan {
  enum { out, x, indices };

  Walk<3> words;       ///< x stays put along the axes that the indices replace.
  int64_t extent = 0;  ///< Of the axis of x that the indices choose along.
  int64_t stride = 0;
  Grid grid;
};

/// A word is an element, or up to 16 bytes of neighbours that share an index.
Launcher<GatherPlan> gather_launcher(int64_t word_size);

struct IotaPlan {
  int64_t count = 0;
  int64_t stride = 0;
  DType dtype = {};
  Grid grid;
};

void launch_iota(const IotaPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
