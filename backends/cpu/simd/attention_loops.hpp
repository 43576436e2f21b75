// The inner loops of attention.
//
// Note [Queries in lanes]
// Several queries are attended at once, each in a lane of its own. So their elements, their scores
// and their results are all panels: dense matrices with a column for each query. A softmax then
// needs no sum across lanes, and keys and values are read where they lie, one element at a time,
// whatever their strides. A lone query is a panel of one column, with loops of its own.
#pragma once

#include <cstdint>

namespace opdock::cpu {

inline constexpr int64_t widest_query_panel = 32;
/// Scores are processed in multiples of this, and their buffers must leave room for that.
inline constexpr int64_t score_padding = 2 * widest_query_panel;

/// Strides are in elements.
struct StridedMatrix {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

/// Each pointer is a panel like the scores, or null.
struct ScoreChanges {
  float softcap;
  const float* bias;
  const uint8_t* mask;
};

struct AttentionLoops {
  int64_t width;
  /// out = matrix * panel
  void (*multiply)(float* out, const StridedMatrix& matrix, const float* panel);
  /// A hidden key gets the score -inf.
  void (*change)(float* scores, int64_t keys, const ScoreChanges& changes);
  /// For each query: raises `largest` to its largest score, replaces each score by
  /// exp(score - largest), and writes the sum of those to `totals`.
  void (*weigh)(float* scores, int64_t keys, float* largest, float* totals);
};

AttentionLoops find_attention_loops(bool for_lone_query);

}  // namespace opdock::cpu
