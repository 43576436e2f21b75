#include "window/window.hpp"

#include <algorithm>

namespace opdock::cpu {
namespace {

template <class Args>
Window window_with(const Args& args, Ints taps) {
  Window window(taps.size());
  for (size_t i = 0; i < window.size(); ++i) {
    window[i] = {.inputs = args.x().shape()[first_spatial_axis + i],
                 .outputs = args.out().shape()[first_spatial_axis + i],
                 .taps = taps[i],
                 .stride = args.strides()[i],
                 .dilation = args.dilations()[i],
                 .pad_before = args.pads()[i],
                 .pad_after = args.pads()[window.size() + i]};
  }
  return window;
}

}  // namespace

Window window_of(const sdk::ConvArgs& args) {
  return window_with(args, args.weight().shape().subspan(first_spatial_axis));
}

Window window_of(const sdk::MaxPoolArgs& args) { return window_with(args, args.window()); }

std::vector<int64_t> channels_last_strides(Ints shape) {
  std::vector<int64_t> moved = shape.to_vector();
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  std::vector<int64_t> strides = row_major_strides(moved);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

}  // namespace opdock::cpu
