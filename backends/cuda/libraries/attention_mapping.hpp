// Turns attention into the tensors and settings of cuDNN's. Nothing here calls a library.
#pragma once

#include <opdock/generated/args/attention.hpp>
#include <optional>
#include <vector>

namespace opdock::gpu {

/// [batch, heads, positions, size], in dense rows that do not overlap.
struct HeadTensor {
  /// In bytes, of every row.
  static constexpr int64_t alignment = 16;

  std::vector<int64_t> shape;
  /// Along an extent of 1, where an operand's may be anything, it is the tensor's span.
  std::vector<int64_t> strides;
  int64_t span = 0;  ///< In elements, from the first to past the last.
};

struct AttentionMapping {
  DType dtype;
  HeadTensor query;
  HeadTensor key;
  HeadTensor value;
  HeadTensor out;  ///< A free output has to be given these strides.
  float scale = 1;
  /// Query i sees the keys up to i + this, which is not negative. Absent if no key is hidden.
  std::optional<int32_t> causal_offset;

  /// In multiply-adds, those of hidden keys included.
  double work() const;
};

/// Declines what cuDNN cannot express, or might compute otherwise than the operator means.
AttentionMapping map_attention(const sdk::AttentionArgs& args, bool output_is_free);

}  // namespace opdock::gpu
