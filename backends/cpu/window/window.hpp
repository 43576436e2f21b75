// The geometry that convolution and pooling share.
#pragma once

#include <opdock/generated/args/window.hpp>
#include <opdock/sdk/window.hpp>
#include <vector>

namespace opdock::cpu {

using sdk::first_spatial_axis;
using sdk::Window;
using sdk::WindowAxis;

std::vector<int64_t> channels_last_strides(Ints shape);

}  // namespace opdock::cpu
