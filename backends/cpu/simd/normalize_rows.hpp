// The inner loops of softmax and layer normalisation.
#pragma once

#include <opdock/dtype.hpp>

#include "layout/tile.hpp"

namespace opdock::cpu {

/// What layer normalisation needs beside x. Each is one dense row, or null.
struct Affine {
  const void* weight = nullptr;
  const void* bias = nullptr;
  double epsilon = 0;
};

/// Normalises each row of a dense tile. `out` may be `x`.
using NormalizeRows = void (*)(void* out, const void* x, TileShape shape, const Affine& affine);

/// For f32 or f64.
NormalizeRows find_softmax_rows(DType dtype);
NormalizeRows find_layer_norm_rows(DType dtype);

}  // namespace opdock::cpu
