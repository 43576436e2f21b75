// What the backend asks of oneDNN, in f32. Its products compute a * b alone, and are null where
// oneDNN has no fast way, or in a build without it.
#pragma once

#include <string>

#include "convolution/conv_layout.hpp"
#include "matrix/product.hpp"

namespace opdock::cpu::onednn {

/// Takes one axis of depth, and a b that is not constant.
std::unique_ptr<Product> make_product(const ProductLayout& layout, int thread_budget);

/// Declines, after asking for them, unless the images are channels-last and the weights row-major.
std::unique_ptr<Product> make_convolution(const Convolution& conv, sdk::Preparation& preparation,
                                          int threads);

/// Of the library that is loaded, such as "oneDNN 2.6.3".
std::string version();

}  // namespace opdock::cpu::onednn
