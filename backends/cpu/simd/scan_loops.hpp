// Scans of many lanes that lie side by side, a dense row at a time.
#pragma once

#include <cstddef>
#include <opdock/dtype.hpp>

#include "simd/tile.hpp"

namespace opdock::cpu {

/// The running results of so many lanes fit on the stack. Fewer would read memory in short pieces.
inline constexpr int64_t most_scanned_columns = 2048;

/// Each column is a lane. Strides are in bytes, and `out` may be `x`.
struct ScannedRows {
  std::byte* out;
  const std::byte* x;
  int64_t out_stride;
  int64_t x_stride;
  TileShape shape;
  bool exclusive;
};

using ScanColumns = void (*)(const ScannedRows& rows);

/// For i64, u64, f32 and f64; only the floats if it `multiplies`.
ScanColumns find_column_scan(DType dtype, bool multiplies);

}  // namespace opdock::cpu
