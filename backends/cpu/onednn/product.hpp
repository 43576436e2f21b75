// Matrix products in f32 by oneDNN.
#pragma once

#include "matrix/product.hpp"

namespace opdock::cpu::onednn {

/// Takes one axis of depth and no addend. Null for a layout that oneDNN has no fast way with.
std::unique_ptr<Product> make_product(const ProductLayout& layout, bool b_is_constant,
                                      int thread_budget);

}  // namespace opdock::cpu::onednn
