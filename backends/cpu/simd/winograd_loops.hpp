// The inner loops of a 3x3 convolution by Winograd's method. See Note [Winograd].
//
// Note [Winograd's error bound]
// An output is kept only if a bound on its rounding error, carried through the epilogue, is within
// 1e-4 + 1e-3 * |output|. The bound is taken for each output and filter, and has two terms.
//
// The first is for what is rounded within a channel. Each such number is a linear form in the
// channel's 9 weights times one in its 36 pixels. So by the Cauchy-Schwarz inequality, all channels
// together err by at most a fixed multiple of
//
//   magnitude = the sum over the channels of norm(weights) * norm(pixels).
//
// That holds whichever taps are pruned, and however the channels differ. The magnitude is itself a
// product over the channels, so it is computed as a 37th point, for each tile and filter.
//
// The second is for the sums over the channels. Where channels are alike, such a sum grows
// steadily, and each addition may round the same way by 2^-24 of what has been summed. This term is
// the output transform of the sums' absolute values, times half the number of additions, times
// 2^-24.
#pragma once

#include "simd/epilogue.hpp"

namespace opdock::cpu::winograd {

/// A tile turns 6x6 pixels into 4x4, through as many products as it has inputs.
inline constexpr int input_side = 6;
inline constexpr int output_side = 4;
inline constexpr int taps = 9;
inline constexpr int points = input_side * input_side;
/// The points, and after them the norms of Note [Winograd's error bound].
inline constexpr int planes = points + 1;
inline constexpr int outputs = output_side * output_side;
/// The channels that are summed in registers. More would be less accurate.
inline constexpr int64_t chunk = 64;
/// Channels and filters come in multiples of this, which every target's vectors divide.
inline constexpr int64_t granule = 16;

/// Between one point's matrix and the next. The gap keeps them apart in the cache.
constexpr int64_t point_stride(int64_t rows, int64_t row_length) {
  return rows * row_length + granule;
}

/// Some tiles times one panel, over one chunk of channels.
struct ChunkProduct {
  float* sums;           ///< [tiles, planes, the panel's width].
  const float* inputs;   ///< [planes, tiles, chunk], with the gaps of point_stride.
  const float* weights;  ///< The chunk's first row in the panel, for the first tap.
  const float* norms;    ///< The same row of what `measure_weights` gave.
  float* scratch;        ///< For input_side * point_stride(chunk, the panel's width) elements.
  int64_t tap_stride;
  int64_t tiles;
  int64_t channels;
  bool accumulates;
  uintptr_t upcoming;  ///< The next `weights`, fetched meanwhile. It need not be valid.
};

struct Loops {
  /// The sum of the magnitudes of a pixel's channels.
  float (*magnitude)(const float* pixel, int64_t channels);
  /// The norms of the nine taps of a panel, for each of the `count` elements that a tap has.
  void (*measure_weights)(float* norms, const float* panel, int64_t count);
  /// Some channels of a tile's pixels, to one row in each plane's matrix.
  void (*transform_inputs)(float* target, int64_t target_stride, const float* const* pixels,
                           int64_t first_channel, int64_t channels);
  void (*multiply)(const ChunkProduct& product);
  /// Writes the pixels of a tile whose bits are set in `wanted`, and returns those of them whose
  /// error bound is too large. The epilogue is dense; of the activations, this applies relu alone.
  uint32_t (*transform_sums)(const Epilogue& epilogue, const ProductRow* pixels, uint32_t wanted,
                             const float* sums, int64_t channels);
};

Loops find_loops();

}  // namespace opdock::cpu::winograd
