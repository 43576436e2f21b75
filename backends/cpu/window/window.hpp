// The geometry that convolution and pooling share.
#pragma once

#include <opdock/generated/args/window.hpp>
#include <vector>

namespace opdock::cpu {

/// The axes of an image are its batch, its channels, and then the spatial ones.
inline constexpr int64_t first_spatial_axis = 2;

/// One spatial axis. Tap t of output o is input o * stride + t * dilation - pad_before.
struct WindowAxis {
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

using Window = std::vector<WindowAxis>;

Window window_of(const sdk::ConvArgs& args);
Window window_of(const sdk::MaxPoolArgs& args);

std::vector<int64_t> channels_last_strides(Ints shape);

}  // namespace opdock::cpu
