// Scattered outputs of a 3x3 convolution, which Winograd's method leaves to a direct sum.
#pragma once

#include <array>

#include "simd/product_tile.hpp"
#include "simd/winograd_loops.hpp"

namespace opdock::cpu::winograd {

/// Collects outputs of one panel of filters, so that several share each load of a weight.
class DirectOutputs {
 public:
  /// Of `strip`, the epilogue, its loops and the panel are set.
  DirectOutputs(const ProductStrip& strip, int64_t channels, const ProductLoops& loops)
      : strip_(strip), channels_(channels), loops_(loops) {}

  /// `corner` points to the window's first pixel, among the inputs of a tile.
  void add(const ProductRow& output, const float* const* corner);
  /// Computes the outputs that are still waiting.
  void flush();

 private:
  static constexpr int capacity = 8 * max_tile_rows;

  ProductStrip strip_;
  int64_t channels_;
  const ProductLoops& loops_;
  int count_ = 0;
  std::array<ProductRow, capacity> outputs_;
  std::array<std::array<const float*, taps>, capacity> windows_;
};

}  // namespace opdock::cpu::winograd
