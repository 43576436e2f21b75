// A convolution with one tap, on row-major images, as the weight times each image.
// Rows are the filters and columns the pixels, so neither the input nor the output is transposed.
#pragma once

#include "convolution/conv_layout.hpp"

namespace opdock::cpu {

/// The caller checks that there is no epilogue.
bool suits_planar_product(const Convolution& conv);

std::unique_ptr<Product> make_planar_product(const Convolution& conv);

}  // namespace opdock::cpu
