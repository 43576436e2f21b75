// attention and fused_attention, by kernels that never write the scores.
//
// Note [Rows]
// The heads of a group read the same keys and values, so their queries are stacked as the rows of
// one matrix: row r is query r / heads_per_group of head r % heads_per_group. A unit of work is
// some neighbouring rows of one sample and group, and a block takes a unit at a time.
#pragma once

#include <opdock/generated/args/attention.hpp>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

/// In bytes. For a mask or a bias, a position is a query and an element is a key.
struct HeadStrides {
  int64_t sample = 0;
  int64_t head = 0;
  int64_t position = 0;
  int64_t element = 0;
};

struct AttentionPlan {
  /// The size of a unit in the tiled kernels. More columns of the values take further units.
  static constexpr int tile_rows = 64;
  static constexpr int tile_columns = 128;

  /// The kernel that splits the keys. In plain arithmetic a team of its threads takes a key, in
  /// packs.
  static constexpr int plain_split_rows = 4;
  static constexpr int tensor_split_rows = 16;
  static constexpr int split_threads = 128;
  /// So many of its blocks fit a multiprocessor.
  static constexpr int split_blocks = 3;
  static constexpr int split_pack = 8;
  static constexpr int largest_split_size = 256;
  /// Fewer keys would not pay for a block's trip through the workspace.
  static constexpr int least_split_keys = 128;

  /// What a split leaves for each element of the output: its largest score, total and sum.
  static constexpr int partial_floats = 3;

  HeadStrides out, query, key, value, mask, bias;
  int64_t count_stride = 0;
  bool has_counts = false;
  DType dtype = {};

  int heads_per_group = 1;
  int queries = 0;
  int rows = 0;
  int keys = 0;
  int size = 0;
  int value_size = 0;

  bool uses_tensor_cores = false;
  bool is_causal = false;
  int offset = 0;
  float scale = 1;
  float divisor = 1;
  float softcap = 0;
  /// For fused_attention, in which a row with only hidden keys is NaN without nan_to_zero.
  bool keeps_special_values = false;
  bool is_guarded = false;
  /// A power of two that every weight is multiplied by, and that the final division cancels.
  float weight_scale = 1;

  /// Gives a unit's sample, group, first row and first column.
  Walk<4, 4> units;
  Grid grid;
  unsigned splits = 1;
  int split_rows = 0;  ///< The most in a unit.
  int team_bits = 0;

  /// If this is not null, the kernels do nothing while the device's word there is 0.
  const unsigned* only_if = nullptr;
};

/// For `launch_tiled_attention`, with the strides that the output has now.
AttentionPlan plan_tiled_attention(const sdk::AttentionArgs& args);

void launch_tiled_attention(const AttentionPlan& plan, const sdk::Invocation& call);
void launch_split_attention(const AttentionPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
