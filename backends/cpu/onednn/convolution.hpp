// Convolutions in f32 by oneDNN.
#pragma once

#include <opdock/generated/args/window.hpp>

#include "matrix/product.hpp"

namespace opdock::cpu::onednn {

/// Takes x and the output channels-last, and the weights and the bias row-major, whatever strides
/// `args` gives them. Null if oneDNN has no implementation.
std::unique_ptr<Product> make_convolution(const sdk::ConvArgs& args, int threads);

}  // namespace opdock::cpu::onednn
