// Only two heads get inputs, so the host's share does not grow with the batch or the heads. All
// other memory is NaN, which shows in the result if a kernel uses another head, group or sample, or
// the gaps between rows.
#include "libraries/attention_trial.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "kernels/attention/library_attention.hpp"

namespace opdock::gpu {
namespace {

constexpr size_t half_bytes = 2;

/// The rows of one head, in numbers that the dtype holds exactly.
class HeadRows {
 public:
  HeadRows(const HeadTensor& tensor, DType dtype, int64_t sample, int64_t head)
      : count(tensor.shape[2]),
        size(tensor.shape[3]),
        is_f16_(dtype == DType::f16),
        start_((sample * tensor.strides[0] + head * tensor.strides[1]) * half_bytes),
        pitch_(tensor.strides[2] * half_bytes),
        bits_(count * size) {}

  float get(int64_t row, int64_t column) const {
    const uint16_t bits = bits_[row * size + column];
    return is_f16_ ? static_cast<float>(std::bit_cast<Float16>(bits))
                   : static_cast<float>(std::bit_cast<BFloat16>(bits));
  }
  void set(int64_t row, int64_t column, float number) {
    bits_[row * size + column] = is_f16_ ? Float16(number).bits : BFloat16(number).bits;
  }

  void upload(const Scratch& tensor) const {
    copy(tensor.get() + start_, pitch_, bits_.data(), size * half_bytes, cudaMemcpyHostToDevice);
  }
  void download(const Scratch& tensor) {
    copy(bits_.data(), size * half_bytes, tensor.get() + start_, pitch_, cudaMemcpyDeviceToHost);
  }

  const int64_t count;
  const int64_t size;

 private:
  void copy(void* target, size_t target_pitch, const void* source, size_t source_pitch,
            cudaMemcpyKind kind) const {
    check(cudaMemcpy2DAsync(target, target_pitch, source, source_pitch, size * half_bytes, count,
                            kind, cudaStreamPerThread),
          "copying a trial's rows");
    check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for a trial");
  }

  bool is_f16_;
  size_t start_;
  size_t pitch_;
  std::vector<uint16_t> bits_;
};

/// One head's inputs. Random scores would average the values of a long prompt, and hide a key too
/// many or too few. So keys are random signs, and a query is the sum of three of them, which then
/// get most of its weight: its last one, the first that is hidden from it, and an earlier one.
class TrialHead {
 public:
  TrialHead(const AttentionMapping& mapping, int64_t sample, int64_t head)
      : group(head / (mapping.query.shape[1] / mapping.key.shape[1])),
        query(mapping.query, mapping.dtype, sample, head),
        key(mapping.key, mapping.dtype, sample, group),
        value(mapping.value, mapping.dtype, sample, group),
        out(mapping.out, mapping.dtype, sample, head),
        mapping_(mapping),
        name_("sample " + std::to_string(sample) + ", head " + std::to_string(head)) {
    // Two heads of one group must agree on its keys and values.
    std::mt19937 random(static_cast<uint32_t>(sample * mapping.key.shape[1] + group));
    for (int64_t row = 0; row < key.count; ++row) {
      key.set(row, 0, 1);
      for (int64_t i = 1; i < key.size; ++i) key.set(row, i, random() % 2 == 0 ? 1.0F : -1.0F);
      value.set(row, 0, first_value);
      for (int64_t i = 1; i < value.size; ++i)
        value.set(row, i, static_cast<float>(random() % 129) / 64 - 1);
    }
    // A key of the sum scores about 16 more than the others.
    const float unit = 16 / (mapping.scale * static_cast<float>(key.size));
    for (int64_t row = 0; row < query.count; ++row) {
      const int64_t last = keys_seen_by(row) - 1;
      const auto earlier = static_cast<int64_t>(random() % (last + 1));
      // This lowers every score by 64, so a kernel's padding would win if it scored 0.
      query.set(row, 0, -64 / mapping.scale);
      for (int64_t i = 1; i < key.size; ++i) {
        const float hidden = last + 1 < key.count ? key.get(last + 1, i) : 0;
        query.set(row, i, unit * (key.get(last, i) + hidden + key.get(earlier, i)));
      }
    }
  }

  /// Makes the scores as large as the library is trusted with; see Note [Huge scores]. f32 cannot
  /// weigh such scores against each other, so a query is a multiple of its last key alone. Its dot
  /// products are then exact, and the keys that tie for the largest get all the weight.
  void enlarge_scores() {
    const float limit = largest_trusted_element(key.size, mapping_.scale);
    for (int64_t row = 0; row < key.count; ++row) {
      for (int64_t i = 0; i < key.size; ++i) key.set(row, i, key.get(row, i) * limit);
    }
    for (int64_t row = 0; row < query.count; ++row) {
      const float factor = 1 - static_cast<float>(row % 32) / 64;
      for (int64_t i = 0; i < key.size; ++i)
        query.set(row, i, factor * key.get(keys_seen_by(row) - 1, i));
    }
  }

  /// Every row must have the values' first column, which is the same for all keys. Some are
  /// computed whole, from the first to the last.
  void check_out() const {
    for (int64_t row = 0; row < out.count; ++row) expect(row, 0, first_value);
    constexpr int64_t steps = 11;
    for (int64_t step = 0; step <= steps; ++step) {
      const int64_t row = step * (out.count - 1) / steps;
      const std::vector<double> wanted = attend(row);
      for (int64_t i = 0; i < out.size; ++i) expect(row, i, wanted[i]);
    }
  }

  const int64_t group;
  HeadRows query;
  HeadRows key;
  HeadRows value;
  HeadRows out;

 private:
  static constexpr float first_value = 0.75F;

  int64_t keys_seen_by(int64_t row) const {
    return std::min<int64_t>(row + mapping_.causal_offset.value_or(key.count) + 1, key.count);
  }

  std::vector<double> attend(int64_t row) const {
    std::vector<double> scores(keys_seen_by(row));
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      for (int64_t i = 0; i < key.size; ++i) scores[j] += query.get(row, i) * key.get(j, i);
    }
    const double largest = std::ranges::max(scores);
    for (double& score : scores) score = std::exp((score - largest) * mapping_.scale);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    std::vector<double> means(value.size);
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      for (int64_t i = 0; i < value.size; ++i) means[i] += scores[j] / total * value.get(j, i);
    }
    return means;
  }

  /// The operator's tolerance is one epsilon. Rounding the weights and the result takes up to 3/4.
  void expect(int64_t row, int64_t column, double wanted) const {
    const double epsilon = mapping_.dtype == DType::f16 ? 0x1p-10 : 0x1p-7;
    const double found = out.get(row, column);
    if (std::abs(found - wanted) <= epsilon) return;
    throw Error(OD_DEVICE_ERROR, name_ + ", query " + std::to_string(row) + " got " +
                                     std::to_string(found) + ", not " + std::to_string(wanted));
  }

  const AttentionMapping& mapping_;
  std::string name_;
};

// All ones are a NaN in both halves.
Scratch nan_scratch(const HeadTensor& tensor) {
  return filled_scratch(tensor.span * half_bytes, 0xff);
}

}  // namespace

AttentionTrial::AttentionTrial(const AttentionMapping& mapping, const DnnAttentionPlan& plan)
    : mapping_(mapping),
      plan_(plan),
      query_(nan_scratch(mapping.query)),
      key_(nan_scratch(mapping.key)),
      value_(nan_scratch(mapping.value)),
      out_(nan_scratch(mapping.out)),
      workspace_(filled_scratch(plan.workspace_bytes(), 0xff)) {}

void AttentionTrial::run() const {
  const int64_t last_head = mapping_.query.shape[1] - 1;
  // Unlike the first and the last, head 1 changes its group if the groups take turns.
  TrialHead heads[] = {{mapping_, 0, std::min<int64_t>(1, last_head)},
                       {mapping_, mapping_.query.shape[0] - 1, last_head}};
  const auto run_and_check = [&] {
    for (const TrialHead& head : heads) {
      head.query.upload(query_);
      head.key.upload(key_);
      head.value.upload(value_);
    }
    plan_.execute({query_.get(), key_.get(), value_.get(), out_.get(), workspace_.get()},
                  cudaStreamPerThread);
    for (TrialHead& head : heads) {
      head.out.download(out_);
      head.check_out();
    }
  };
  run_and_check();
  for (TrialHead& head : heads) head.enlarge_scores();
  run_and_check();
}

}  // namespace opdock::gpu
