// Kernels that sample x between its elements: resize and roi_align.
#pragma once

#include <opdock/generated/choices.hpp>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

struct ResizePlan {
  /// x stays put along the resized axis, where `numerator` moves instead.
  enum { out, x, numerator, operands };

  PackWalk<operands> packs;
  /// An output lies at `first_whole` + (`origin` + its numerator) / `divisor`. The numbers are
  /// shifted so that this quotient is never negative.
  int64_t first_whole = 0;
  int64_t origin = 0;
  Divisor divisor;
  double inverse_divisor = 1;
  int64_t last = 0;    ///< The last index of x.
  int64_t stride = 0;  ///< Of x.
  int64_t reach = 0;   ///< Half the number of taps.
  double stretch = 1;
  double inverse_stretch = 1;
  double cubic_a = 0;
  ResizeFilter filter = {};
  bool excludes_outside = false;
  Grid grid;
};

/// The elements of a pack share their taps, so packs must not lie along the resized axis.
struct Resizer {
  Launcher<ResizePlan> in_packs = nullptr;
  Launcher<ResizePlan> one_by_one = nullptr;
  int width = 1;
};

Resizer resizer(DType dtype);

struct RoiAlignPlan {
  enum { out, x, box, row, column, operands };

  /// One of the two spatial axes.
  struct Side {
    int64_t extent = 0;
    int64_t stride = 0;
    int64_t bins = 0;
  };

  Walk<operands, 4> outputs;  ///< Gives the offset of the channel in x, and three coordinates.
  Side sides[2];
  int64_t images = 0;
  int64_t image_stride = 0;
  int64_t box_stride = 0;
  int64_t coordinate_stride = 0;
  int64_t index_stride = 0;
  double scale = 1;
  int samples = 0;
  bool takes_largest = false;
  bool has_half_pixel = false;
  DType dtype = {};
  Grid grid;
};

void launch_roi_align(const RoiAlignPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
