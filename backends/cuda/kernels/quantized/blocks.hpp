// The operators on weights that are quantized in blocks. The products expand a weight only in
// registers or in shared memory.
#pragma once

#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// block_matmul, block_matmul_int8 and fused_block_matmul. All strides are in bytes.
struct BlockProductPlan {
  /// `beside_x` is the scales of an x of 8 bits, or else the gate.
  enum { out, x, bias, addend, beside_x, operands };

  /// Along the axes of a weight [columns, blocks, bytes], or of its scales or zero points.
  struct Strides {
    int64_t column = 0;
    int64_t block = 0;
    int64_t byte = 0;
  };

  /// The columns of a team of the matrix-vector kernel, and the blocks of it that a multiprocessor
  /// holds.
  static constexpr int team_columns = 4;
  static constexpr int resident_vector_blocks = 2;

  // The tiles on tensor cores. A slab lies within one block of the weight.
  static constexpr int tensor_columns = 128;
  static constexpr int tall_tile_rows = 64;
  static constexpr int short_tile_rows = 16;
  static constexpr int slab_terms = 32;
  static constexpr int stage_terms = 2 * slab_terms;
  /// A plain f32 sum of the slabs of so many terms loses a quarter of f16's epsilon at worst.
  static constexpr int most_tensor_terms = 1 << 17;

  Walk<operands> rows;
  Offsets<operands> to_next_column;
  Offsets<operands> to_next_term;
  Offsets<operands> to_next_block;  ///< Only for an x of 8 bits.
  Strides weight, scales, zero_points;

  int64_t columns = 0;
  int terms = 0;
  int block_size = 0;  ///< A multiple of 4.
  Divisor by_block_size;
  int bits = 0;
  DType dtype = {};
  bool has_int8_x = false;
  Activation activation = Activation::none;

  // The prologue of fused_block_matmul.
  bool has_prologue = false;
  int64_t norm_weight_stride = 0;
  double epsilon = 0;
  Activation gate_activation = Activation::none;
  bool quantizes = false;

  /// Gives a block's first row and first column.
  Walk<2, 2> units;
  Grid grid;
  Teams teams;  ///< Of the matrix-vector kernel, which uses only their size.

  // For tensor cores. Only short tiles are split; see Note [Split-K].
  int tile_rows = 0;
  unsigned splits = 1;
  int split_terms = 0;
};

struct DequantizeBlocksPlan {
  enum { out, weight, scales, zero_points, operands };

  Walk<operands> bytes;
  int64_t to_next_element = 0;
  int bits = 0;
  DType dtype = {};
};

struct QuantizeBlocksPlan {
  enum { values, x, scales, operands };

  Walk<operands> blocks;
  int64_t block_size = 0;
  Offsets<operands> to_next_element;
  Teams teams;
};

void launch_block_vector(const BlockProductPlan& plan, const sdk::Invocation& call);
void launch_block_tiles(const BlockProductPlan& plan, const sdk::Invocation& call);
/// Null if the device or the build has no tensor cores.
Launcher<BlockProductPlan> block_tensor_launcher(const Device& device);
void launch_dequantize_blocks(const DequantizeBlocksPlan& plan, const sdk::Invocation& call);
void launch_quantize_blocks(const QuantizeBlocksPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
