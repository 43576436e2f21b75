// The kernels of a sum of products: out = alpha * a * b + beta * addend. A matrix product is one,
// and so is a convolution, whose matrix a is never written out.
//
// Note [Split-K]
// Where there are too few outputs to fill the device, the terms are split over the grid's y axis.
// Each block leaves its sums in the workspace. The one that finishes last adds them up in the order
// of the splits, and applies the epilogue. So it takes one launch, and the result does not depend
// on which block that is. The blocks count their arrivals in Queue::counters, which belong to the
// stream and end at 0, so a graph can be replayed and two streams do not meet.
#pragma once

#include <opdock/generated/choices.hpp>
#include <opdock/sdk/product_layout.hpp>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

using Activation = FusedMatmulActivation;

/// The addend, if there is one, is argument 2 of the call; a and b come before it. A fused
/// operator's bias takes that place, and its own addend follows, here called the residual.
struct Epilogue {
  bool has_addend = false;
  double alpha = 1;
  double beta = 1;
  bool has_residual = false;  ///< It has the output's strides.
  Activation activation = Activation::none;
  /// For fused_conv_affine, the place of its pre_shift; the scale and the shift follow it.
  /// Each is absent or has the strides of the addend. For other operators this is 0.
  uint32_t affine_argument = 0;
};

/// Where a is a padded image: an element is zero unless, along each spatial axis, the position of
/// its row plus that of its term lies inside. The default is no padding.
struct Padding {
  static constexpr int axes = 3;
  /// Positions must stay below this, padding included.
  static constexpr int64_t limit = int64_t{1} << 30;

  Walk<axes, axes + 1> row_positions;
  Walk<axes, axes + 1> term_positions;
  uint32_t before[axes] = {};
  uint32_t extents[axes] = {1, 1, 1};
  int64_t origin = 0;  ///< The offset at which the padded image would start.
  bool exists = false;
  int64_t terms_per_tap = 1;  ///< So many terms in a row have one position.
};

/// Whether each factor can be moved in chunks: eight halves that lie side by side, start at a
/// multiple of 16 bytes, and are all padding or none.
struct Chunked {
  bool a = false;
  bool b = false;
};

struct TiledProductPlan {
  static constexpr int edge = 64;
  static constexpr int outputs = edge * edge;
  static constexpr int large_edge = 2 * edge;
  static constexpr int chunk = 8;
  /// On tensor cores, a split starts at a multiple of this many terms.
  static constexpr int split_step = 128;

  dim3 blocks() const { return {grid.blocks, splits}; }

  Walk<3, 3> tiles;
  Walk<4> batches;
  Walk<4> rows;
  Walk<4, Padding::axes + 1> depth;
  int64_t columns = 0;
  Offsets<4> column_strides;
  Padding padding;
  Epilogue epilogue;
  // Which way neighbouring threads should go, to meet neighbouring memory.
  bool a_along_depth = false;
  bool b_along_depth = false;
  bool out_along_rows = false;
  Grid grid;
  unsigned splits = 1;
  int64_t split_terms = 0;  ///< The last split may have fewer.

  bool packs_rows = false;  ///< In plain arithmetic, whether packs lie along the rows.
  Offsets<4> pack_strides;  ///< From one output of a pack to the next.

  bool uses_tensor_cores = false;
  // The rest is for those. The strides are those of the innermost axes.
  Offsets<4> row_strides;
  Offsets<4> term_strides;
  Chunked chunked;  ///< As far as the strides tell.
  bool stores_packs = false;
  bool suits_large_tiles = false;
  Walk<3, 3> large_tiles;
};

/// For matrices that would leave tiles mostly empty: a team computes each output.
struct ThinProductPlan {
  Walk<4> outputs;
  int64_t terms = 0;
  Offsets<4> term_strides;
  Epilogue epilogue;
  Teams teams;
};

Launcher<TiledProductPlan> tiled_product_launcher(DType dtype);
Launcher<ThinProductPlan> thin_product_launcher(DType dtype);

bool fills_tiles(const sdk::ProductLayout& layout);

std::unique_ptr<sdk::Prepared> prepare_tiled_product(const sdk::ProductLayout& layout,
                                                     const sdk::Invocation& call,
                                                     sdk::Preparation& preparation,
                                                     const Epilogue& epilogue,
                                                     const Padding& padding = {});

}  // namespace opdock::gpu
