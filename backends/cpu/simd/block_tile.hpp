// The inner loops of int8 activations times block-quantized weights.
//
// Note [Panels of blocks]
// The weight, its scales and its zero points are each packed as in Note [Panels]. An element of the
// weight's panel is a word of its bytes as they are, which holds 4, 8 or 16 terms of one column.
// Each lane sums for one column, so no sum crosses lanes, and a block's scales are one vector.
//
// One mask takes the same bits of all four bytes of a word. Those terms, a "plane", are not
// neighbours, so int8 activations are put in the order of the planes first. They are cut into
// chunks, whose sums are made in integers. A chunk is a block, or a part of one where its sum must
// fit 16 bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opdock::cpu {

/// The scaled sums of blocks that are added in f32 in a row. See Note [Long sums].
inline constexpr int64_t chains_in_block_group = 32;

/// Arranged rows are padded to a multiple of this many.
inline constexpr int64_t block_tile_rows = 12;

struct BlockFormat {
  int bits;
  int64_t blocks;
  /// In terms. Both are multiples of 16.
  int64_t block_size;
  int64_t chunk_size;

  /// Each chunk of an arranged row is followed by its scale and its sum.
  int64_t arranged_bytes() const { return blocks * block_size / chunk_size * (chunk_size + 8); }
};

/// One panel of each operand. Halves have only the first.
struct BlockPanel {
  const std::byte* weight;
  /// Floats; or just their high halves, where the low ones of all scales are 0.
  const std::byte* scales;
  bool has_short_scales;
  /// Null for those in the middle of the range.
  const uint8_t* zero_points;
};

/// So many bytes ahead of their use, weights are fetched into the cache.
inline constexpr int64_t weight_prefetch_distance = 4096;

struct BlockLoops {
  int64_t panel_width;
  /// The most terms that a chunk may have.
  int64_t longest_chunk;

  /// Puts a dense row of int8 activations, with its scales, in the form that `multiply` reads.
  void (*arrange)(std::byte* arranged, const int8_t* values, const float* scales,
                  const BlockFormat& format, bool has_zero_points);
  /// Gives a row of sums, as wide as the panel, for each arranged row and for those that pad them.
  void (*multiply)(float* sums, const std::byte* arranged, int64_t row_count,
                   const BlockPanel& panel, const BlockFormat& format);
};

BlockLoops find_block_loops(int bits);

}  // namespace opdock::cpu
