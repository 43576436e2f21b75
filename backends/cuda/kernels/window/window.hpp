// Kernels in which each thread walks the window of one output: pooling, and convolutions with too
// few filters in a group for a tiled product, depthwise ones above all.
#pragma once

#include <opdock/generated/args/window.hpp>

#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// Operands are in the places of a ProductLayout: x is a, the weight is b.
struct WindowPlan {
  static constexpr int axes = Padding::axes;

  struct Taps {
    int count = 1;  ///< The operators' rules keep it far below 2^31.
    int64_t dilation = 1;
    int64_t pad_before = 0;
    int64_t inputs = 1;
    int64_t pad_after = 0;
    int64_t x_stride = 0;  ///< From one tap to the next.
    int64_t weight_stride = 0;
  };

  Walk<4, axes + 3> outputs;       ///< The offset in x is that of the window's first tap.
  Walk<axes, axes + 3> positions;  ///< Of that tap, in the padded image.
  int64_t origin = 0;              ///< The offset in x at which the padded image would start.
  Taps taps[axes];                 ///< The last ones are those of the spatial axes that exist.
  int64_t channels = 1;            ///< In a group.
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
