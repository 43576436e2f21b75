// The loops of a sum of products, their epilogue, and what it costs to run them.
#pragma once

#include <opdock/sdk/product_layout.hpp>

#include "layout/loop_nest.hpp"
#include "simd/epilogue.hpp"

namespace opdock::cpu {

/// out = activation(a * b + bias + addend). In a depthwise convolution, a moves along the columns.
struct ProductLayout : sdk::ProductLayout {
  static constexpr size_t bias = 4;

  Activation activation = Activation::none;

  /// The multiplications for one b; saturated, since it is only compared with thresholds.
  int64_t work_per_batch() const;
  int threads(int budget) const;
};

/// The strides of an axis of a ProductLayout.
inline Offsets product_steps(int64_t out, int64_t a, int64_t b) {
  Offsets all{};
  all[ProductLayout::out] = out;
  all[ProductLayout::a] = a;
  all[ProductLayout::b] = b;
  return all;
}

/// What a call does to its product. The operands may be absent.
struct EpilogueOperands {
  sdk::Operand addend{};
  sdk::Operand bias{};
  Activation activation = Activation::none;
};

ProductLayout matmul_layout(sdk::Operand out, sdk::Operand a, sdk::Operand b,
                            const EpilogueOperands& epilogue);

/// Of a fused operator's argument.
template <class Choice>
constexpr Activation activation_of(Choice choice) {
  static_assert(static_cast<int>(Choice::hard_swish) == static_cast<int>(Activation::hard_swish));
  return static_cast<Activation>(choice);
}

/// Finds rows by their numbers.
class RowFinder {
 public:
  explicit RowFinder(const Axes& rows);

  int64_t size() const { return size_; }
  void locate(ProductRow* rows, const Offsets& start, int64_t first, int64_t count) const;

 private:
  LoopNest lines_;
  int64_t size_;
  Axis along_;
};

}  // namespace opdock::cpu
