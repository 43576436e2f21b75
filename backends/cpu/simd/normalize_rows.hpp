// The inner loops of the softmaxes, and of layer and RMS normalisation.
#pragma once

#include <opdock/dtype.hpp>

#include "simd/tile.hpp"

namespace opdock::cpu {

/// What layer and RMS normalisation need beside x. Each is one dense row, or null.
struct Affine {
  const void* weight = nullptr;
  const void* bias = nullptr;
  double epsilon = 0;
};

/// Normalises each row of a dense tile. `out` may be `x`.
using NormalizeRows = void (*)(void* out, const void* x, TileShape shape, const Affine& affine);

enum class Normalization : uint8_t { softmax, log_softmax, layer, rms };

/// For f32 or f64.
NormalizeRows find_normalize_rows(Normalization kind, DType dtype);

inline constexpr int64_t fewest_softmax_columns = 16;
inline constexpr int64_t most_softmax_columns = 1024 + fewest_softmax_columns;

/// The softmax of each column of a tile whose rows are dense. Strides are in elements.
using SoftmaxColumns = void (*)(float* out, int64_t out_stride, const float* x, int64_t x_stride,
                                TileShape shape);

SoftmaxColumns find_softmax_columns();

}  // namespace opdock::cpu
