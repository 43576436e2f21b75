// What the attention kernels share: where a row lies, which keys it sees, and its online softmax.
#pragma once

#include "kernels/attention/attention.hpp"
#include "kernels/device/element.cuh"
#include "kernels/device/threads.cuh"

namespace opdock::gpu {

struct AttentionOperands {
  /// The first five arguments of fused_attention are the same.
  AttentionOperands(const AttentionPlan& plan, const sdk::AttentionArgs& args)
      : out(args.out().data()),
        query(args.query().data()),
        key(args.key().data()),
        value(args.value().data()),
        mask(address_of(args.mask())),
        bias(address_of(args.bias())),
        counts(plan.has_counts ? args.key_counts().data() : nullptr) {}

  std::byte* out;
  std::byte* query;
  std::byte* key;
  std::byte* value;
  std::byte* mask;
  std::byte* bias;
  std::byte* counts;
};

/// See Note [Rows]. A row past the last has no addresses, and sees no key.
struct QueryRow {
  std::byte* out;
  std::byte* query;
  const std::byte* mask;
  const std::byte* bias;
  int end;  ///< It sees no key from this one on.
};

class AttentionUnit {
 public:
  __device__ __forceinline__ AttentionUnit(const AttentionPlan& plan,
                                           const AttentionOperands& operands, const Offsets<4>& at)
      : plan_(plan), operands_(operands), at_(at) {
    if (operands.counts == nullptr) return;
    const auto count = fetch<int64_t>(operands.counts + at_[0] * plan.count_stride);
    count_ = count < 0 ? 0 : count < plan.keys ? static_cast<int>(count) : plan.keys;
    offset_ += count_ - plan.queries;
  }

  __device__ __forceinline__ int first_column() const { return static_cast<int>(at_[3]); }
  __device__ __forceinline__ std::byte* key(int position) const {
    return operands_.key + offset_of(plan_.key, at_[1], position);
  }
  __device__ __forceinline__ std::byte* value(int position) const {
    return operands_.value + offset_of(plan_.value, at_[1], position);
  }

  /// None of the unit's first `rows` sees a key from this one on, so those are never read.
  __device__ __forceinline__ int end(int rows) const {
    const int stop = static_cast<int>(at_[2]) + rows;
    return end_of_query(((stop < plan_.rows ? stop : plan_.rows) - 1) / plan_.heads_per_group);
  }

  __device__ __forceinline__ QueryRow row(int index) const {
    const int row = static_cast<int>(at_[2]) + index;
    if (row >= plan_.rows) return {};
    const int query = row / plan_.heads_per_group;
    const int64_t head = at_[1] * plan_.heads_per_group + row % plan_.heads_per_group;
    // An absent operand has strides of 0, so its address stays null.
    return {operands_.out + offset_of(plan_.out, head, query),
            operands_.query + offset_of(plan_.query, head, query),
            operands_.mask + offset_of(plan_.mask, head, query),
            operands_.bias + offset_of(plan_.bias, head, query), end_of_query(query)};
  }

 private:
  __device__ __forceinline__ int64_t offset_of(const HeadStrides& strides, int64_t head,
                                               int position) const {
    return at_[0] * strides.sample + head * strides.head + position * strides.position;
  }

  __device__ __forceinline__ int end_of_query(int query) const {
    const int end = query + offset_ + 1;
    return !plan_.is_causal || end > count_ ? count_ : end < 0 ? 0 : end;
  }

  const AttentionPlan& plan_;
  const AttentionOperands& operands_;
  Offsets<4> at_;
  int count_ = plan_.keys;
  int offset_ = plan_.offset;
};

/// Calls `body(unit, number)` for this block's units. The last rows come first, since under a
/// causal mask they take longest. `units` is the plan's, as an argument of its own: hipcc copies a
/// plan to private memory if a class refers to it and an array in it is indexed at run time.
template <class Body>
__device__ __forceinline__ void for_each_unit(const AttentionPlan& plan, const Walk<4, 4>& units,
                                              const AttentionOperands& operands, Body body) {
  if (plan.only_if != nullptr && *plan.only_if == 0) return;
  for (int64_t number = blockIdx.x; number < units.size(); number += gridDim.x) {
    body(AttentionUnit(plan, operands, units.at(units.size() - 1 - number)), number);
  }
}

/// Not inline, since each of a thread's many scores would get its own copy.
inline __device__ __attribute__((noinline)) float divided_and_capped(float score, float divisor,
                                                                     float softcap) {
  return softcap == 0 ? score / divisor : softcap * std::tanh(score / softcap);
}

/// Turns dot products with the keys `key_of(i)`, which ascend, into scores. A hidden key gets -inf.
/// Returns the largest score, but -inf only if all keys are hidden: a row that sees no key gives
/// zeros, and one whose scores have all overflowed to -inf gives NaN.
template <class T, int count, class KeyOf>
__device__ __forceinline__ float make_scores(float (&scores)[count], const AttentionPlan& plan,
                                             const QueryRow& row, KeyOf key_of) {
#pragma unroll
  for (int i = 0; i < count; ++i) scores[i] *= plan.scale;
  if (plan.divisor != 1 || plan.softcap != 0) {
#pragma unroll
    for (int i = 0; i < count; ++i)
      scores[i] = divided_and_capped(scores[i], plan.divisor, plan.softcap);
  }

  bool sees_any = true;
  if (key_of(count - 1) >= row.end || row.mask != nullptr || row.bias != nullptr) {
    sees_any = plan.keeps_special_values;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int key = key_of(i);
      const bool exists = key < row.end;
      const float bias = exists && row.bias != nullptr
                             ? read<T>(row.bias + key * plan.bias.element, plan.dtype)
                             : 0;
      const bool is_masked =
          exists && row.mask != nullptr && fetch<uint8_t>(row.mask + key * plan.mask.element) == 0;
      const bool is_seen =
          exists && !is_masked && (bias != lowest<float> || plan.keeps_special_values);
      scores[i] = is_seen ? scores[i] + bias : lowest<float>;
      sees_any |= is_seen;
    }
  }
  float peak = sees_any ? -largest_finite<float> : lowest<float>;
  // A NaN that this drops still reaches the result, through the total.
#pragma unroll
  for (int i = 0; i < count; ++i) peak = std::fmax(peak, scores[i]);
  return peak;
}

/// The softmax of the scores so far. Its weights are relative to the largest of those, so whatever
/// was summed with them shrinks when a larger one comes.
struct OnlineSoftmax {
  float largest;
  float total;

  static __device__ __forceinline__ OnlineSoftmax empty() { return {lowest<float>, 0}; }

  /// Returns the factor for earlier sums.
  __device__ __forceinline__ float raise(float peak) {
    const float factor = peak > largest ? power(largest - peak) : 1;
    largest = std::fmax(largest, peak);
    total *= factor;
    return factor;
  }

  /// Adds the weight of a score to the total, and returns it.
  __device__ __forceinline__ float weigh(float score, float weight_scale) {
    const float weight = power(score - std::fmax(largest, -largest_finite<float>)) * weight_scale;
    total += weight;
    return weight;
  }

  /// The same for a kernel that serves fused_attention. The total remembers a NaN.
  __device__ __forceinline__ float weigh_guarded(float score, const AttentionPlan& plan) {
    const float weight = weigh(score, plan.weight_scale);
    return plan.is_guarded && is_nan(weight) ? 0 : weight;
  }

  /// Takes in the softmax of other keys, and their weighted sums.
  template <int count>
  __device__ __forceinline__ void merge(float (&sums)[count], OnlineSoftmax other,
                                        const float* other_sums) {
    const float own_factor = raise(other.largest);
    const float other_factor = other.raise(largest);
    total += other.total;
#pragma unroll
    for (int i = 0; i < count; ++i) sums[i] = sums[i] * own_factor + other_sums[i] * other_factor;
  }

  /// What turns a weighted sum into a result.
  __device__ __forceinline__ float normalizer(const AttentionPlan& plan) const {
    return largest == lowest<float> || (plan.is_guarded && !(total > 0)) ? 0 : 1 / total;
  }

 private:
  static __device__ __forceinline__ float power(float exponent) {
    constexpr float log2_e = 1.44269504F;
    return exp2f(exponent * log2_e);
  }
};

}  // namespace opdock::gpu
