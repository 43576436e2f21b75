// The inner loop of f32 matrix products and convolutions: a few rows times one panel of weights.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opdock::cpu {

inline constexpr int max_product_rows = 6;

/// Where one row of the result is, and what it is made from: in bytes, from ProductTile's pointers.
struct ProductRow {
  int64_t out;
  int64_t a;
  int64_t addend;
};

/// `count` successive terms of a sum, whose elements of a start `offset` bytes into each row.
struct Run {
  int64_t offset;
  int64_t count;
};

/// out = a * panel + addend. Strides are in bytes.
struct ProductTile {
  std::byte* out;
  int64_t out_stride;  ///< Between columns.
  int64_t columns;     ///< At most the panel's width.
  const std::byte* a;
  int64_t a_stride;  ///< Between the terms of a run.
  const Run* runs;
  const Run* runs_end;
  const float* panel;       ///< One row of the panel's width for each term.
  const std::byte* addend;  ///< With dense rows, or null.
  bool accumulates;         ///< Adds what `out` holds, in place of the addend.
  /// Fetched into the cache meanwhile, `upcoming_step` bytes for each term. It need not be valid.
  uintptr_t upcoming;
  int64_t upcoming_step;
};

struct ProductLoops {
  int64_t panel_width;
  /// Entry i computes i + 1 rows.
  void (*rows[max_product_rows])(const ProductTile& tile, const ProductRow* rows);
};

ProductLoops find_product_loops();

}  // namespace opdock::cpu
