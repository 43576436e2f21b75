// Pooling of images that are not channels-last, a line at a time.
#pragma once

#include "window/pool_boxes.hpp"

namespace opdock::cpu {

/// For f32 whose last axis is dense in x and in the output, and is pooled; else null. `axes` are
/// the output's, with the strides of the output and of x.
std::unique_ptr<sdk::Prepared> make_line_pool(const sdk::Invocation& call, Window window,
                                              Pooling pooling, const Axes& axes,
                                              sdk::Preparation& preparation);

}  // namespace opdock::cpu
