// Products in f32 that read b where it lies, since they use it too little to pay for packing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opdock::cpu {

/// In a product that is not tiny.
inline constexpr int64_t most_unpacked_rows = 2;

/// out = a * b. Strides are in bytes.
struct UnpackedShape {
  int64_t rows;
  int64_t terms;  ///< At least 1.
  int64_t out_row;
  int64_t out_column;
  int64_t a_row;
  int64_t a_term;
  int64_t b_term;
  int64_t b_column;
};

struct UnpackedLoops {
  using Multiply = void (*)(const UnpackedShape& shape, int64_t columns, std::byte* out,
                            const std::byte* a, const std::byte* b);

  /// For any strides, and short sums.
  Multiply tiny;
  /// Adds up multiples of the rows of b. The columns of b and of out must be dense.
  Multiply by_rows;
  /// Takes a dot product for each column of b. The terms of a and of b must be dense.
  Multiply by_columns;
};

UnpackedLoops find_unpacked_loops();

}  // namespace opdock::cpu
