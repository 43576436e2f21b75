// Kernels in which each thread walks the windows of a few outputs: pooling, and convolutions with
// too few filters in a group for a tiled product, depthwise ones above all.
//
// Note [Strips]
// A thread's outputs form a strip along one axis of the pixels, in an image down a column. They
// share the work of finding a tap and its weight, and the inputs where their windows overlap.
// Neighbouring threads still follow the output's memory order, whether the channels come first or
// last. Where that order runs along the strips themselves, they are interleaved.
#pragma once

#include <opdock/generated/args/window.hpp>

#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// Operands are in the places of a ProductLayout: x is a, the weight is b.
struct WindowPlan {
  static constexpr int axes = Padding::axes;
  static constexpr int strip_width = 8;
  static constexpr int group_taps = 4;       ///< At most so many taps share their inputs.
  static constexpr int strip_number = axes;  ///< Its place among the positions.

  struct Taps {
    int count = 1;  ///< The operators' rules keep it far below 2^31.
    int64_t dilation = 1;
    int64_t pad_before = 0;
    int64_t inputs = 1;
    int64_t pad_after = 0;
    int64_t x_stride = 0;  ///< From one tap to the next.
    int64_t weight_stride = 0;
  };

  Walk<4, axes + 3> strips;            ///< The offset in x is that of the first output's first tap.
  Walk<axes + 1, axes + 3> positions;  ///< Of that tap, in the padded image.
  Offsets<4> output_strides;           ///< From one output of a strip to the next.
  int64_t output_distance = 0;         ///< The same, between their positions.
  int tap_period = 1;  ///< Taps that share inputs are so many apart along the first axis.
  /// So many strips along the axis have `long_count` outputs, and the rest `short_count`.
  int64_t long_strips = 0;
  int long_count = 0;
  int short_count = 0;
  int64_t origin = 0;    ///< The offset in x at which the padded image would start.
  Taps taps[axes];       ///< Strips lie along the first axis, if along any of these.
  int64_t channels = 1;  ///< In a group.
  Offsets<4> channel_strides;
  Epilogue epilogue;
  bool counts_pads = false;  ///< In the divisor of avg_pool.
  DType dtype = {};
  Grid grid;
};

/// The portable kernel of conv, for a weight whose groups lie so many bytes apart. Its strides may
/// be negative. The output is not free. It sets `workspace_bytes` to what the kernel needs.
std::unique_ptr<sdk::Prepared> prepare_strided_conv(const sdk::ConvArgs& args,
                                                    int64_t weight_group_stride,
                                                    uint64_t& workspace_bytes);

Launcher<WindowPlan> direct_conv_launcher(DType dtype);
Launcher<WindowPlan> max_pool_launcher(DType dtype);
Launcher<WindowPlan> avg_pool_launcher(DType dtype);

}  // namespace opdock::gpu
