// What convolutions ask of oneDNN. onednn/ has the answers, with the library and without.
#pragma once

#include "convolution/conv_layout.hpp"

namespace opdock::cpu::onednn {

/// In f32, without bias, addend or activation. Null where oneDNN has no fast way, or in a build
/// without it. Declines, after asking for them, unless the images are channels-last and the weights
/// row-major.
std::unique_ptr<Product> make_convolution(const Convolution& conv, sdk::Preparation& preparation,
                                          int threads);

}  // namespace opdock::cpu::onednn
