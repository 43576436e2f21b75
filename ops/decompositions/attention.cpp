#include <limits>
#include <opdock/generated/definitions/attention.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();
/// So many scores may exist at once, however small the operands are.
constexpr int64_t allowed_scores = int64_t{1} << 20;
/// Broadcast operands can claim any size, and each block's calls are held in memory.
constexpr int64_t most_score_blocks = 65536;

/// Some queries, and the first keys: all that any of those queries may see.
struct ScoreBlock {
  int64_t start;
  int64_t stop;
  int64_t keys;
};

/// A block's part of a mask or bias, with extents of 1 where that is broadcast.
Operand part_for_block(Builder& b, Operand whole, const ScoreBlock& block) {
  Operand part = b.slice(b.slice(whole, 2, block.start, block.stop), 3, 0, block.keys);
  for (int64_t axis = 0; axis < part.rank(); ++axis) {
    if (part.stride(axis) == 0 && part.extent(axis) > 1) part = b.slice(part, axis, 0, 1);
  }
  return part;
}

/// Bias, mask and causal as one addend, which is usually much smaller than the scores. False if
/// there is nothing to add.
Operand score_addend(Builder& b, const sdk::AttentionArgs& args, const ScoreBlock& block,
                     DType dtype) {
  Operand is_seen = args.mask() ? part_for_block(b, args.mask(), block) : Operand();
  const int64_t first_count = block.start + args.offset() + 1;
  if (args.causal() && first_count < block.keys) {
    const Operand counts =
        b.add(places_up_to(b, block.stop - block.start, first_count), first_count);
    const Operand is_past = b.less(places_up_to(b, block.keys), b.reshape(counts, {-1, 1}));
    is_seen = is_seen ? b.logical_and(is_seen, is_past) : is_past;
  }
  const Operand bias = args.bias() ? widened(b, part_for_block(b, args.bias(), block)) : Operand();
  if (!is_seen) return bias;
  return b.where(is_seen, bias ? bias : b.cast(0, dtype), hidden_score);
}

/// The heads of a group become further rows of one product, so that its keys and values are not
/// repeated.
Operand product_by_groups(Builder& b, Operand rows, Operand shared) {
  const int64_t count = rows.extent(1) / shared.extent(1) * rows.extent(2);
  const Operand stacked =
      b.reshape(rows, {rows.extent(0), shared.extent(1), count, rows.extent(3)});
  return b.reshape(b.matmul(stacked, shared),
                   {rows.extent(0), rows.extent(1), rows.extent(2), shared.extent(3)});
}

Operand attend_in_block(Builder& b, const sdk::AttentionArgs& args, const ScoreBlock& block,
                        Operand key, Operand value) {
  const Operand query = widened(b, b.slice(args.query(), 2, block.start, block.stop));
  const double softcap = args.softcap();
  Operand scores =
      product_by_groups(b, b.mul(query, args.scale()), b.transpose(b.slice(key, 2, 0, block.keys)));
  if (softcap != 0) scores = b.mul(b.tanh(b.div(scores, softcap)), softcap);
  const Operand addend = block.keys == 0 ? Operand() : score_addend(b, args, block, scores.dtype());
  // Adding -inf would not hide a score that is NaN or has overflowed.
  if (addend) {
    scores = b.where(b.equal(addend, hidden_score), hidden_score,
                     args.bias() ? b.add(scores, addend) : scores);
  }
  const Operand result = product_by_groups(b, b.softmax(scores), b.slice(value, 2, 0, block.keys));
  const bool may_see_none = args.mask() || args.bias() || block.start + args.offset() < 0;
  if (!addend || !may_see_none) return result;
  return b.where(b.equal(b.max(addend, {-1}, true), hidden_score), 0, result);
}

/// Joins what `attend(start, stop)` gives for each block of queries.
template <class Args, class Attend>
Operand by_blocks_of_queries(Builder& b, const Args& args, const Attend& attend) {
  const Operand out = args.out();
  const int64_t queries = out.extent(2);
  const int64_t allowed = std::max({allowed_scores, args.query().element_count(),
                                    args.key().element_count(), out.element_count()});
  const int64_t fitting =
      allowed / (out.extent(0) * out.extent(1)) / std::max<int64_t>(args.key().extent(2), 1);
  const int64_t step = std::max(fitting, queries / most_score_blocks + 1);
  std::vector<Operand> results;
  for (int64_t start = 0; start < queries; start += step)
    results.push_back(attend(start, std::min(start + step, queries)));
  return results.size() == 1 ? results[0] : b.concat(results, 2);
}

/// Turns the counts into a mask, so that a kernel which does not know them can still be used.
Operand attend_to_counted_keys(Builder& b, const sdk::AttentionArgs& args) {
  const int64_t queries = args.query().extent(2);
  const int64_t keys = args.key().extent(2);
  const DType dtype = index_dtype(static_cast<double>(keys + 2 * queries) +
                                  std::abs(static_cast<double>(args.offset())));
  const Operand counts = b.reshape(b.cast(b.minimum(b.maximum(args.key_counts(), 0), keys), dtype),
                                   {args.out().extent(0), 1, 1, 1});
  const Operand positions = b.iota(keys, dtype);
  Operand is_seen = b.less(positions, counts);
  // Slots that are not in use may hold NaN, which a weight of 0 would not hide.
  const Operand is_used = b.transpose(is_seen);
  if (args.causal()) {
    const Operand ends = b.add(b.iota(queries, dtype), args.offset() + 1 - queries);
    is_seen = b.logical_and(is_seen, b.less(positions, b.add(counts, b.reshape(ends, {-1, 1}))));
  }
  if (args.mask())
    is_seen = b.logical_and(is_seen, part_for_block(b, args.mask(), {0, queries, keys}));
  return b.attention(args.query(), b.where(is_used, args.key(), 0),
                     b.where(is_used, args.value(), 0), is_seen, args.bias(), args.scale(),
                     args.softcap());
}

}  // namespace

Operand attention(const sdk::AttentionArgs& args, Builder& b) {
  if (args.key_counts()) return attend_to_counted_keys(b, args);
  const Operand key = widened(b, args.key());
  const Operand value = widened(b, args.value());
  const int64_t keys = key.extent(2);
  return by_blocks_of_queries(b, args, [&](int64_t start, int64_t stop) {
    const int64_t seen = args.causal() ? std::clamp<int64_t>(stop + args.offset(), 0, keys) : keys;
    return attend_in_block(b, args, {start, stop, seen}, key, value);
  });
}

Operand fused_attention(const sdk::FusedAttentionArgs& args, Builder& b) {
  return by_blocks_of_queries(b, args, [&](int64_t start, int64_t stop) {
    const ScoreBlock block{start, stop, args.key().extent(2)};
    Operand scores =
        product_by_groups(b, b.slice(args.query(), 2, start, stop), b.transpose(args.key()));
    if (args.scale() != 1) scores = b.mul(scores, args.scale());
    if (args.divisor() != 1) scores = b.div(scores, args.divisor());
    if (args.bias()) scores = b.add(scores, part_for_block(b, args.bias(), block));
    if (args.mask()) scores = b.where(part_for_block(b, args.mask(), block), scores, hidden_score);
    Operand weights = b.softmax(scores);
    if (args.nan_to_zero()) weights = b.where(b.is_nan(weights), 0, weights);
    return product_by_groups(b, weights, args.value());
  });
}

Operand rotary(const sdk::RotaryArgs& args, Builder& b) {
  const Operand x = widened(b, args.x());
  const int64_t count = args.cosines().extent(-1);
  const auto members = [&](Operand whole, int64_t which) {
    return args.interleaved() ? b.slice(whole, -1, which, 2 * count, 2)
                              : b.slice(whole, -1, which * count, (which + 1) * count);
  };
  const Operand first = members(x, 0);
  const Operand second = members(x, 1);
  const Operand out = b.allocate(x.dtype(), x.shape());
  b.sub_into(members(out, 0), b.mul(first, args.cosines()), b.mul(second, args.sines()));
  b.add_into(members(out, 1), b.mul(first, args.sines()), b.mul(second, args.cosines()));
  b.copy_into(b.slice(out, -1, 2 * count), b.slice(x, -1, 2 * count));
  return out;
}

}  // namespace opdock::decompositions
