// What becomes of the sums of an f32 product: out = activation(sums + bias + addend).
#pragma once

#include <cstddef>
#include <cstdint>

namespace opdock::cpu {

/// In the order of the fused operators' choices.
enum class Activation { none, relu, relu6, gelu, gelu_tanh, silu, hard_swish };

/// Where one row of the result is, and what it is made from: in bytes, from each operand's pointer.
struct ProductRow {
  int64_t out;
  int64_t a;
  int64_t addend;
  int64_t bias;
};

/// Some columns of a result. Strides are in bytes, from one column to the next.
struct ProductEnding {
  std::byte* out = nullptr;
  const std::byte* addend = nullptr;  ///< Null if there is none, as is the bias.
  const std::byte* bias = nullptr;
  int64_t out_stride = sizeof(float);
  int64_t addend_stride = sizeof(float);
  int64_t bias_stride = sizeof(float);
  int64_t columns = 0;
  bool accumulates = false;  ///< Adds what `out` holds, too.
  Activation activation = Activation::none;

  bool is_dense() const {
    constexpr int64_t dense = sizeof(float);
    return out_stride == dense && (addend == nullptr || addend_stride == dense) &&
           (bias == nullptr || bias_stride == dense);
  }

  ProductEnding of_columns(int64_t first, int64_t count) const {
    ProductEnding part = *this;
    part.out += first * out_stride;
    if (addend != nullptr) part.addend += first * addend_stride;
    if (bias != nullptr) part.bias += first * bias_stride;
    part.columns = count;
    return part;
  }
};

/// The two halves of an ending, for any strides.
struct EndingLoops {
  /// `sums` is null, or has a row of whole vectors every `sums_stride` elements.
  void (*add)(const ProductEnding& ending, const ProductRow* rows, int64_t row_count,
              const float* sums, int64_t sums_stride);
  /// In place.
  void (*activate)(const ProductEnding& ending, const ProductRow* rows, int64_t row_count);
};

EndingLoops find_ending_loops();

}  // namespace opdock::cpu
