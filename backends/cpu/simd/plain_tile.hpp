// The inner loops of matrix products in f64 and in integers.
#pragma once

#include <cstddef>
#include <opdock/dtype.hpp>

namespace opdock::cpu {

inline constexpr int64_t plain_tile_rows = 6;
/// The most terms that a tile takes at once: one bank. See Note [Long sums].
inline constexpr int64_t plain_tile_terms = 128;

struct PlainTile {
  /// Adds a * b to `plain_tile_rows` dense rows of `columns` sums, which are `stride` elements
  /// apart. The rows of a are `plain_tile_terms` elements apart, and b has a dense row of `columns`
  /// for each term.
  void (*add_product)(void* sums, int64_t stride, const void* a, const void* b, int64_t terms);
  int64_t columns;
};

/// For f64 and the integers of 32 and 64 bits.
PlainTile find_plain_tile(DType dtype);

double f64_dot_product(const double* a, const double* b, int64_t terms);

}  // namespace opdock::cpu
