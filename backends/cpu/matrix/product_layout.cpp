#include "matrix/product_layout.hpp"

#include <algorithm>

#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

int64_t saturated_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::min(static_cast<double>(a) * static_cast<double>(b), 0x1p62));
}

}  // namespace

int64_t ProductLayout::work_per_batch() const {
  return saturated_product(row_count() * columns.extent, std::max<int64_t>(term_count(), 1));
}

int ProductLayout::threads(int budget) const {
  constexpr int64_t products_per_cheap_element = 4;
  const int64_t work = saturated_product(work_per_batch(), LoopNest(batches).size());
  return threads_for(work / products_per_cheap_element, budget);
}

ProductLayout matmul_layout(sdk::Operand out, sdk::Operand a, sdk::Operand b, sdk::Operand addend) {
  Axes axes = axes_of(out.shape(), {out, a, addend, b});
  ProductLayout layout;
  layout.columns = axes.back();
  layout.columns.strides[ProductLayout::a] = 0;
  axes.pop_back();
  axes.back().strides[ProductLayout::b] = 0;
  for (const Axis& axis : axes) {
    (axis.strides[ProductLayout::b] == 0 ? layout.rows : layout.batches).push_back(axis);
  }
  Axis& depth = layout.depth.emplace_back(Axis{a.extent(-1)});
  depth.strides[ProductLayout::a] = byte_stride(a, -1);
  depth.strides[ProductLayout::b] = byte_stride(b, -2);
  return layout;
}

}  // namespace opdock::cpu
