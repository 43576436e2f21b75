#include "kernels/attention.hpp"

#include <cmath>
#include <limits>

#include "elements.hpp"

namespace opdock::reference::kernels {
namespace {

struct SeenKey {
  int64_t position;
  long double score;
};

/// Here and below, `row` is [sample, head, query].
template <class Args>
long double query_by_key(const Args& args, const Index& row, int64_t group, int64_t position) {
  const Line<double> query(args.query(), {row[0], row[1], row[2], 0}, 3);
  const Line<double> key(args.key(), {row[0], group, position, 0}, 3);
  long double sum = 0;
  for (int64_t i = 0, size = args.key().extent(3); i < size; ++i)
    sum += static_cast<long double>(query[i]) * key[i];
  return sum;
}

std::vector<SeenKey> keys_seen_by(const sdk::AttentionArgs& args, const Index& row, int64_t group) {
  int64_t keys = args.key().extent(2);
  int64_t offset = args.offset();
  if (args.key_counts()) {
    keys = std::clamp<int64_t>(load<int64_t>(args.key_counts(), {row[0]}), 0, keys);
    offset += keys - args.query().extent(2);
  }
  std::vector<SeenKey> seen;
  for (int64_t position = 0; position < keys; ++position) {
    const Index index{row[0], row[1], row[2], position};
    const double bias = args.bias() ? load<double>(args.bias(), index) : 0;
    if (bias == -std::numeric_limits<double>::infinity()) continue;
    if (args.mask() && load<int64_t>(args.mask(), index) == 0) continue;
    if (args.causal() && position > row[2] + offset) continue;
    long double score = query_by_key(args, row, group, position) * args.scale();
    if (args.softcap() != 0) score = args.softcap() * std::tanh(score / args.softcap());
    seen.push_back({position, score + bias});
  }
  return seen;
}

/// The weights of one row of fused_attention. Each step rounds to T, which decides where a large
/// bias absorbs the scores, and which weights are 0.
template <class T>
std::vector<T> fused_weights(const sdk::FusedAttentionArgs& args, const Index& row, int64_t group) {
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  std::vector<T> weights;
  T largest = hidden;
  for (int64_t position = 0; position < args.key().extent(2); ++position) {
    const Index index{row[0], row[1], row[2], position};
    T score = static_cast<T>(query_by_key(args, row, group, position)) *
              static_cast<T>(args.scale()) / static_cast<T>(args.divisor());
    if (args.bias()) score += static_cast<T>(load<double>(args.bias(), index));
    if (args.mask() && load<int64_t>(args.mask(), index) == 0) score = hidden;
    largest = std::max(largest, weights.emplace_back(score));
  }
  const auto power = [&](T score) { return std::exp(static_cast<long double>(score) - largest); };
  long double total = 0;
  for (const T score : weights) total += power(score);
  for (T& each : weights)
    each = args.nan_to_zero() && std::isnan(total) ? 0 : static_cast<T>(power(each) / total);
  return weights;
}

template <class T>
void attend_as_recorded(const sdk::FusedAttentionArgs& args) {
  for_each_index(args.out().shape().first(3), [&](const Index& row) {
    const int64_t group = row[1] / (args.query().extent(1) / args.key().extent(1));
    const std::vector<T> weights = fused_weights<T>(args, row, group);
    for (int64_t i = 0; i < args.out().extent(3); ++i) {
      const Line<double> values(args.value(), {row[0], group, 0, i}, 2);
      long double mean = 0;
      for (int64_t position = 0; position < std::ssize(weights); ++position)
        mean += static_cast<long double>(weights[position]) * values[position];
      store(args.out(), {row[0], row[1], row[2], i}, static_cast<double>(mean));
    }
  });
}

}  // namespace

void attention(const sdk::AttentionArgs& args) {
  for_each_index(args.out().shape().first(3), [&](const Index& row) {
    const int64_t group = row[1] / (args.query().extent(1) / args.key().extent(1));
    const std::vector<SeenKey> seen = keys_seen_by(args, row, group);
    long double largest = -std::numeric_limits<long double>::infinity();
    long double total = 0;
    for (const SeenKey& key : seen) largest = std::max(largest, key.score);
    for (const SeenKey& key : seen) total += std::exp(key.score - largest);
    std::vector<long double> means(args.out().extent(3));
    for (const SeenKey& key : seen) {
      const long double weight = std::exp(key.score - largest) / total;
      const Line<double> value(args.value(), {row[0], group, key.position, 0}, 3);
      for (int64_t i = 0; i < std::ssize(means); ++i) means[i] += weight * value[i];
    }
    for (int64_t i = 0; i < std::ssize(means); ++i)
      store(args.out(), {row[0], row[1], row[2], i}, static_cast<double>(means[i]));
  });
}

void fused_attention(const sdk::FusedAttentionArgs& args) {
  if (args.out().dtype() == DType::f32) return attend_as_recorded<float>(args);
  attend_as_recorded<double>(args);
}

void rotary(const sdk::RotaryArgs& args) {
  for_each_index(args.x().shape(),
                 [&](const Index& index) { copy_element(args.x(), index, args.out(), index); });
  for_each_index(args.cosines().shape(), [&](const Index& pair) {
    Index first = pair;
    Index second = pair;
    if (args.interleaved()) first.back() *= 2;
    second.back() = first.back() + (args.interleaved() ? 1 : args.cosines().extent(-1));
    const long double a = load<double>(args.x(), first);
    const long double b = load<double>(args.x(), second);
    const double cosine = load<double>(args.cosines(), pair);
    const double sine = load<double>(args.sines(), pair);
    store(args.out(), first, static_cast<double>(a * cosine - b * sine));
    store(args.out(), second, static_cast<double>(a * sine + b * cosine));
  });
}

}  // namespace opdock::reference::kernels
