// What products ask of oneDNN. onednn/ has the answers, with the library and without.
#pragma once

#include "matrix/product.hpp"

namespace opdock::cpu::onednn {

/// In f32. It takes one axis of depth and a b that is not constant, and computes a * b alone. Null
/// where oneDNN has no fast way, or in a build without it.
std::unique_ptr<Product> make_product(const ProductLayout& layout, int thread_budget);

}  // namespace opdock::cpu::onednn
