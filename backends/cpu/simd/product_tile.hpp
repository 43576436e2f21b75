// The inner loop of f32 matrix products and convolutions: some rows times one panel of weights.
#pragma once

#include "simd/epilogue.hpp"

namespace opdock::cpu {

/// The rows whose sums are in the registers together.
inline constexpr int max_tile_rows = 6;
inline constexpr int64_t max_panel_width = 64;
/// Bounds on the terms of a strip, and on those of a run that has several, unless it is the only
/// one.
inline constexpr int64_t most_pass_terms = 800;
inline constexpr int64_t shortest_run = 8;

/// Successive terms of a sum.
struct Run {
  int64_t offset;  ///< Of the first one's element in a row of a, in bytes.
  int64_t term;    ///< The first one's row in the panel.
};

/// The epilogue of a * panel. See Note [Panels].
struct ProductStrip {
  Epilogue epilogue;  ///< Of at most the panel's width.
  const std::byte* a = nullptr;
  const float* panel = nullptr;
  const Run* runs = nullptr;
  const Run* runs_end = nullptr;
  int64_t run_length = 1;  ///< The elements of a run are dense in a.
  /// Fetched into the cache meanwhile: `upcoming_step` bytes for each term of each tile. It need
  /// not be valid.
  uintptr_t upcoming = 0;
  int64_t upcoming_step = 0;
  EpilogueLoops epilogue_loops{};
};

/// How many panels `stream` takes at once; below 2 if it does not take so many rows.
constexpr int64_t streamed_panels(int64_t row_count) {
  return row_count == 1 ? 4 : max_tile_rows / row_count;
}

struct ProductLoops {
  using Multiply = void (*)(const ProductStrip& strip, const ProductRow* rows, int64_t row_count);

  int64_t panel_width;
  Multiply multiply;
  /// Each column has an element of a to itself, beside that of the column before. Runs have one
  /// term.
  Multiply multiply_columnwise;
  /// For several whole panels, `panel_size` elements apart. Few rows wait for memory alone, which
  /// delivers several streams faster than one.
  void (*stream)(const ProductStrip& strip, const ProductRow* rows, int64_t row_count,
                 int64_t panel_size);
};

ProductLoops find_product_loops();

}  // namespace opdock::cpu
