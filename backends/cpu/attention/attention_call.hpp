// The arguments of attention and of fused_attention, in the one form that their kernel reads.
#pragma once

#include <cmath>
#include <utility>

#include "kernels/attention.hpp"

namespace opdock::cpu {

struct AttentionCall {
  /// What becomes of a query for which softmax has no weights but NaN.
  enum class EmptyRows : uint8_t {
    zeros_if_hidden,  ///< Zeros if it sees no key, and else NaN. A bias of -inf hides a key.
    nan,
    zero_weights,
  };

  explicit AttentionCall(const sdk::AttentionArgs& args)
      : AttentionCall(args, EmptyRows::zeros_if_hidden) {
    query_scale = static_cast<float>(args.scale());
    softcap = static_cast<float>(args.softcap());
    causal = args.causal();
    offset = args.offset();
    key_counts = args.key_counts();
  }

  explicit AttentionCall(const sdk::FusedAttentionArgs& args)
      : AttentionCall(args, args.nan_to_zero() ? EmptyRows::zero_weights : EmptyRows::nan) {
    scale = static_cast<float>(args.scale());
    divisor = static_cast<float>(args.divisor());
    // Multiplying is faster, and by the inverse of a power of two it gives the same bits.
    int exponent = 0;
    if (scale == 1 && std::frexp(divisor, &exponent) == 0.5F && std::isnormal(1 / divisor))
      scale = 1 / std::exchange(divisor, 1.0F);
  }

  sdk::Operand query;
  sdk::Operand key;
  sdk::Operand value;
  sdk::Operand mask;  ///< May be absent, as may the next two.
  sdk::Operand bias;
  sdk::Operand key_counts;
  sdk::Operand out;
  EmptyRows empty_rows;
  float query_scale = 1;
  float scale = 1;  ///< Of the scores, as is the divisor.
  float divisor = 1;
  float softcap = 0;
  bool causal = false;
  int64_t offset = 0;

 private:
  template <class Args>
  AttentionCall(const Args& args, EmptyRows rows)
      : query(args.query()),
        key(args.key()),
        value(args.value()),
        mask(args.mask()),
        bias(args.bias()),
        out(args.out()),
        empty_rows(rows) {}
};

}  // namespace opdock::cpu
