// The inner loops of reductions, which fold a tile along one of its two directions.
#pragma once

#include <cstddef>
#include <limits>
#include <opdock/dtype.hpp>
#include <opdock/shape.hpp>

#include "simd/tile.hpp"

namespace opdock::cpu {

/// NaN passes through all three.
enum class Fold { sum, max, min };

template <class T>
constexpr T identity_of(Fold fold) {
  using Limits = std::numeric_limits<T>;
  if (fold == Fold::sum) return 0;
  if constexpr (Limits::has_infinity) {
    return fold == Fold::max ? -Limits::infinity() : Limits::infinity();
  }
  return fold == Fold::max ? Limits::lowest() : Limits::max();
}

/// Each row of `x` is dense, and `row_stride` elements after the one before.
using FoldLoop = void (*)(void* results, const void* x, int64_t row_stride, TileShape shape);

struct FoldLoops {
  FoldLoop each_row = nullptr;
  FoldLoop each_column = nullptr;
};

/// Null for a dtype that is left to scalar loops.
FoldLoops find_vector_folds(Fold fold, DType dtype);

inline constexpr int64_t fewest_shifted_columns = 16;

/// Folds the f32 tiles that start at each of `shifts` from `x` into a dense one. Their rows are
/// dense. The stride and the shifts are in bytes.
using ShiftedFold = void (*)(float* out, const std::byte* x, int64_t row_stride, Ints shifts,
                             TileShape shape);

/// For a sum or a maximum.
ShiftedFold find_shifted_fold(Fold fold);

}  // namespace opdock::cpu
