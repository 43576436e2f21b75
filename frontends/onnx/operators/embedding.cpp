// ONNX Runtime's fused lookups of embeddings: BERT's first layer, and T5's bias by position.
#include <fmt/core.h>

#include <cmath>

#include "operators/conversion.hpp"
#include "operators/indices.hpp"

namespace opdock::onnx {
namespace {

/// EmbedLayerNormalization and QEmbedLayerNormalization, whose first eight inputs are alike.
class EmbeddingLayer {
 public:
  static void check(const Attributes& attributes) {
    const NodeProto& node = attributes.node();
    std::vector<size_t> of_segments{segments};
    if (is_quantized(node)) of_segments = {segments, segments + to_scale, segments + to_zero_point};
    for (const size_t input : of_segments) {
      if (node.inputs[input].empty() != node.inputs[segment_ids].empty())
        reject(fmt::format("segment_ids and input {} must be given together", input));
    }
  }

  static Results translate(const NodeCall& call) { return EmbeddingLayer(call).results(); }

 private:
  enum Input : uint8_t {
    word_ids,
    segment_ids,
    words,
    positions,
    segments,
    gamma,
    beta,
    mask,
    position_ids
  };
  /// How many inputs lie between a quantized one and its scale, or its zero point.
  static constexpr size_t to_scale = 6;
  static constexpr size_t to_zero_point = 11;

  static bool is_quantized(const NodeProto& node) { return node.type.starts_with('Q'); }

  explicit EmbeddingLayer(const NodeCall& call)
      : call_(call), shape_(call.input(word_ids).shape()) {
    if (shape_.size() != 2)
      reject(fmt::format("input_ids must be [batch, positions], but is {}", to_string(shape_)));
    for (const Input input : {segment_ids, mask}) {
      if (!call.input(input) || call.input(input).shape() == shape_) continue;
      reject(fmt::format("'{}' must be {} like input_ids, but is {}", call.node().inputs[input],
                         to_string(shape_), to_string(call.input(input).shape())));
    }
    for (const Input table : {words, positions, segments}) {
      if (!call.input(table) || call.input(table).rank() == 2) continue;
      reject(fmt::format("'{}' must be a matrix, but is {}", call.node().inputs[table],
                         to_string(call.input(table).shape())));
    }
  }

  /// Elements of an input, in f32.
  Tensor as_floats(const Tensor& values, Input source) const {
    if (!is_quantized(call_.node())) return widened_if_half(values);
    return dequantize(values, reshape(call_.input(source + to_scale), {}),
                      reshape(call_.input(source + to_zero_point), {}));
  }

  Tensor rows(Input table, Input ids) const {
    return as_floats(take(call_.input(table), indices_of(call_, ids)), table);
  }

  Tensor position_rows() const {
    if (!is_quantized(call_.node()) && call_.input(position_ids))
      return rows(positions, position_ids);
    const Tensor& table = call_.input(positions);
    if (table.shape()[0] < shape_[1]) {
      reject(fmt::format("the input has {} positions, but the model has embeddings for only {}",
                         shape_[1], table.shape()[0]));
    }
    return as_floats(slice(table, 0, 0, shape_[1]), positions);
  }

  /// The length of each sample, which Attention takes as its mask.
  Tensor mask_index() const {
    if (!call_.node().needs_output(1)) return {};
    if (!call_.input(mask)) return expand(call_.scalar(0, DType::i32), {shape_[0]});
    return as_dtype(sum(cast(equal(call_.input(mask), 1), DType::i32), {1}), DType::i32);
  }

  Results results() const {
    Tensor total = rows(words, word_ids);
    total = total + expand(position_rows(), total.shape());
    if (call_.input(segments)) total = total + rows(segments, segment_ids);
    const Tensor y =
        layer_norm(total, as_floats(call_.input(gamma), gamma), as_floats(call_.input(beta), beta),
                   -1, call_.real("epsilon", 1e-12F));
    if (is_quantized(call_.node())) return {y, mask_index()};
    const DType dtype = call_.input(words).dtype();
    return {as_dtype(y, dtype), mask_index(), as_dtype(total, dtype)};
  }

  const NodeCall& call_;
  Ints shape_;
};

/// T5 gives each short distance a bucket. The other half of them cover the distances up to
/// `farthest` in steps that grow geometrically. Models are trained with this arithmetic in f32.
int64_t bucket_of_distance(int64_t distance, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  if (distance >= farthest) return buckets - 1;
  const auto log_ratio = [&](int64_t value) {
    return std::log(static_cast<float>(value) / static_cast<float>(exact));
  };
  const float steps =
      log_ratio(distance) / log_ratio(farthest) * static_cast<float>(buckets - exact);
  return std::min(exact + static_cast<int64_t>(steps), buckets - 1);
}

Results relative_position_bias(const NodeCall& call) {
  const Tensor& table = call.input(0);
  const bool looks_ahead = call.flag("is_bidirectional");
  const int64_t farthest = call.integer("max_distance");
  const int64_t buckets = table.rank() == 2 ? table.shape()[0] / (looks_ahead ? 2 : 1) : 0;
  if (buckets < 2 || farthest <= buckets / 2) {
    reject(fmt::format(
        "bias_table must be [buckets, heads], with at least 2 buckets for each direction and fewer "
        "than twice max_distance, but is {} for a max_distance of {}",
        to_string(table.shape()), farthest));
  }
  const auto length = known_number<int64_t>(call, 1);
  if (known_number<int64_t>(call, 2) != length) reject("query_length and key_length must be equal");
  constexpr int64_t longest = 1 << 16;
  if (length < 1 || length > longest)
    reject(fmt::format("query_length is {}, but must be from 1 to {}", length, longest));

  // For each position of a key less that of its query, from 1 - length on.
  std::vector<int64_t> by_offset;
  for (int64_t offset = 1 - length; offset < length; ++offset) {
    const int64_t bucket = bucket_of_distance(std::abs(offset), buckets, farthest);
    by_offset.push_back(offset <= 0 ? bucket : looks_ahead ? buckets + bucket : 0);
  }
  // The table's elements lie in column-major order.
  const Tensor by_head = reshape(table, {1, table.shape()[1], table.shape()[0]});
  const Tensor biases = take(by_head, call.constant(by_offset, {2 * length - 1}), 2);
  const Tensor places = iota(length, DType::i64, call.host());
  return {take(biases, places + (length - 1) - padded_to_rank(places, 2), 2)};
}

}  // namespace

Translations embedding_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  static constexpr Translation table[] = {
      // `mask_index_type` serves only ONNX Runtime's inference of shapes.
      of_microsoft({"EmbedLayerNormalization",
                    1,
                    EmbeddingLayer::translate,
                    {data, maybe, data, data, maybe, data, data, maybe, maybe},
                    "epsilon mask_index_type",
                    EmbeddingLayer::check,
                    3}),
      of_microsoft({"QEmbedLayerNormalization",
                    1,
                    EmbeddingLayer::translate,
                    {data, maybe, data, data, maybe, data, data, maybe, data, data, maybe, data,
                     data, data, data, maybe, data, data},
                    "epsilon mask_index_type",
                    EmbeddingLayer::check,
                    2}),
      of_microsoft({"RelativePositionBias",
                    1,
                    relative_position_bias,
                    {data, known, known},
                    "is_bidirectional max_distance"}),
  };
  return table;
}

}  // namespace opdock::onnx
