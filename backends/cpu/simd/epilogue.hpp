// The epilogue of an f32 GEMM. These steps are taken in their order, and each
// rounds: out = activation((sums + bias + offset) * scale + shift + addend).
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

/// What a convolution may apply to each filter. Each is null, or is laid out as the bias would be.
struct FilterAffine {
  const std::byte* offset = nullptr;
  const std::byte* scale = nullptr;
  const std::byte* shift = nullptr;

  bool is_identity() const { return offset == nullptr && scale == nullptr && shift == nullptr; }
};

/// Some columns of a result. Strides are in bytes, from one column to the next.
struct Epilogue {
  std::byte* out = nullptr;
  const std::byte* addend = nullptr;  ///< Null if there is none, as is the bias.
  const std::byte* bias = nullptr;
  FilterAffine affine{};
  int64_t out_stride = sizeof(float);
  int64_t addend_stride = sizeof(float);
  int64_t bias_stride = sizeof(float);
  int64_t columns = 0;
  bool accumulates = false;  ///< Adds what `out` holds, too.
  Activation activation = Activation::none;

  bool is_dense() const {
    constexpr int64_t dense = sizeof(float);
    return out_stride == dense && (addend == nullptr || addend_stride == dense) &&
           ((bias == nullptr && affine.is_identity()) || bias_stride == dense);
  }

  /// For a pass over the terms that is not the last, which only stores or accumulates its sums.
  void keep_sums_only() {
    addend = bias = nullptr;
    affine = {};
    activation = Activation::none;
  }

  /// Moves on by `skipped` columns, and takes `count` from there.
  void advance(int64_t skipped, int64_t count) {
    out += skipped * out_stride;
    if (addend != nullptr) addend += skipped * addend_stride;
    const int64_t bias_bytes = skipped * bias_stride;
    if (bias != nullptr) bias += bias_bytes;
    if (affine.offset != nullptr) affine.offset += bias_bytes;
    if (affine.scale != nullptr) affine.scale += bias_bytes;
    if (affine.shift != nullptr) affine.shift += bias_bytes;
    columns = count;
  }

  Epilogue of_columns(int64_t first, int64_t count) const {
    Epilogue part = *this;
    part.advance(first, count);
    return part;
  }
};

/// The two halves of an epilogue, for any strides.
struct EpilogueLoops {
  /// `sums` is null, or has a row of whole vectors every `sums_stride` elements.
  void (*add)(const Epilogue& epilogue, const ProductRow* rows, int64_t row_count,
              const float* sums, int64_t sums_stride);
  /// In place.
  void (*activate)(const Epilogue& epilogue, const ProductRow* rows, int64_t row_count);
};

EpilogueLoops find_epilogue_loops();

}  // namespace opdock::cpu
