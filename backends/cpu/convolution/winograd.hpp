// Note [Winograd]
// A 3x3 convolution computes each tile of 4x4 outputs with 36 products for a channel and a filter,
// not 144. Inputs and weights are transformed to 36 points, each point is a matrix product over
// the channels, and the sums are transformed back.
//
// Transformed weights would be four times as large, so they are made anew from the ordinary panels
// for each block of tiles, a few at a time, and never leave the cache.
//
// The method spreads rounding errors, infinities and NaN over a tile. Outputs in which that would
// show are therefore computed directly; so is the whole image, if there are many.
#pragma once

#include "convolution/conv_layout.hpp"

namespace opdock::cpu {

/// Gives `direct` back unless the weights suit the method. They alone decide the packed format.
std::unique_ptr<Product> with_winograd(std::unique_ptr<Product> direct, const Convolution& conv);

}  // namespace opdock::cpu
