// ONNX Runtime's attention operators, which keep a KV cache, and its rotary embedding.
#include <fmt/core.h>

#include "operators/heads.hpp"
#include "operators/kv_cache.hpp"

namespace opdock::onnx {
namespace {

/// x is [batch, positions, heads, size]. The tables have a row for each position.
Tensor turned(const Tensor& x, const Tensor& cosines, const Tensor& sines, const Tensor& positions,
              bool interleaved) {
  if (cosines.rank() != 2 || positions.rank() != 2) {
    reject(fmt::format("the rotary tables and the positions must be matrices, but are {} and {}",
                       to_string(cosines.shape()), to_string(positions.shape())));
  }
  const Tensor rows = reshape(positions, {positions.shape()[0], positions.shape()[1], 1});
  return rotary(x, take(cosines, rows), take(sines, rows), interleaved);
}

/// With zeros, up to `extent` along an axis.
Tensor lengthened(const Tensor& x, int64_t axis, int64_t extent) {
  const size_t index = axis_index(axis, x.rank());
  std::vector<int64_t> pads(2 * x.shape().size());
  pads[x.shape().size() + index] = extent - x.shape()[index];
  return extent <= x.shape()[index] ? x : pad(x, pads);
}

bool is_given(const NodeProto& node, size_t input) {
  return input < node.inputs.size() && !node.inputs[input].empty();
}

/// Queries, keys and values, each [batch, positions, heads, size].
struct Projections {
  Tensor query;
  Tensor key;
  Tensor value;
};

class GroupQueryAttention {
 public:
  enum Input : uint8_t {
    query,
    key,
    value,
    past_key,
    past_value,
    last_positions,
    total_length,
    cosines,
    sines,
    position_ids,
    bias,
    head_sink,
    key_scale,
    value_scale,
    query_norm,
    key_norm,
    query_lengths,
  };

  static void check(const Attributes& attributes) {
    const NodeProto& node = attributes.node();
    if (is_given(node, key) != is_given(node, value) ||
        is_given(node, past_key) != is_given(node, past_value))
      reject("keys and values must be given together");
    if (attributes.flag("do_rotary") && !(is_given(node, cosines) && is_given(node, sines)))
      reject("do_rotary needs cos_cache and sin_cache");
    if (attributes.text("k_quant_type", "NONE") != "NONE" ||
        attributes.text("v_quant_type", "NONE") != "NONE")
      unsupported("a quantized KV cache");
    if (attributes.flag("sliding_window_cache")) unsupported("a KV cache that holds only a window");
    if (is_given(node, query_lengths)) unsupported("the input query_seqlens");
    if (node.needs_output(3)) unsupported("the output of the scores");
    for (const char* name : {"num_heads", "kv_num_heads"}) {
      if (const int64_t heads = attributes.integer(name); heads < 1 || heads > INT32_MAX)
        reject(fmt::format("{} is {}, but must be 1 or more", name, heads));
    }
  }

  static Results translate(const NodeCall& call) { return GroupQueryAttention(call).results(); }

 private:
  explicit GroupQueryAttention(const NodeCall& call) : call_(call), parts_(projections()) {
    const int64_t count = parts_.query.shape()[1];
    used_ = counts_of_samples(call.input(last_positions), parts_.query.shape()[0]) + 1;
    // A sample of a padded prompt has fewer tokens in all than there are new ones.
    const Tensor starts = maximum(used_ - count, 0);
    if (is_causal()) used_ = starts + count;
    positions_ = token_positions(starts, count, call.host());
    if (call.input(key) || call.input(query_norm) || call.input(key_norm)) {
      parts_.query = embedded(normed(parts_.query, query_norm, "q_norm_epsilon"));
      parts_.key = embedded(normed(parts_.key, key_norm, "k_norm_epsilon"));
      return;
    }
    // Packed queries and keys lie side by side, so one call turns both.
    const int64_t heads = parts_.query.shape()[2];
    const Tensor both = embedded(slice(packed_heads(), 2, 0, heads + parts_.key.shape()[2]));
    parts_.query = slice(both, 2, 0, heads);
    parts_.key = slice(both, 2, heads);
  }

  Tensor packed_heads() const {
    const int64_t count = call_.integer("num_heads") + 2 * call_.integer("kv_num_heads");
    return split_into_heads(call_.input(query), count, "the packed input");
  }

  bool is_causal() const { return call_.flag("causal", true); }

  Projections projections() const {
    const int64_t heads = call_.integer("num_heads");
    const int64_t groups = call_.integer("kv_num_heads");
    if (call_.input(key)) {
      return {split_into_heads(call_.input(query), heads, "query"),
              split_into_heads(call_.input(key), groups, "key"),
              split_into_heads(call_.input(value), groups, "value")};
    }
    const Tensor all = packed_heads();
    return {slice(all, 2, 0, heads), slice(all, 2, heads, heads + groups),
            slice(all, 2, heads + groups)};
  }

  Tensor normed(const Tensor& x, Input norm, std::string_view epsilon) const {
    if (!call_.input(norm)) return x;
    return rms_norm(x, call_.input(norm), -1,
                    call_.real(epsilon, call_.real("qk_norm_epsilon", 1e-6F)));
  }

  Tensor embedded(const Tensor& x) const {
    if (!call_.flag("do_rotary")) return x;
    const Tensor& given = call_.input(position_ids);
    return turned(x, call_.input(cosines), call_.input(sines), given ? given : positions_,
                  call_.flag("rotary_interleaved"));
  }

  /// The past is either a buffer with room for the new tokens, or just the tokens before them.
  Tensor present(Input past, const Tensor& projection) const {
    const Tensor fresh = transpose(projection, 1, 2);
    const Tensor& cache = call_.input(past);
    const auto total = known_number<int64_t>(call_, total_length);
    if (!cache || cache.element_count() == 0) return lengthened(fresh, 2, total);
    if (cache.rank() != 4)
      reject(fmt::format("the past must have four axes, but is {}", to_string(cache.shape())));
    return with_tokens_written(lengthened(cache, 2, total), fresh, positions_);
  }

  Results results() const {
    const Tensor queries = transpose(parts_.query, 1, 2);
    const Tensor keys = present(past_key, parts_.key);
    const Tensor values = present(past_value, parts_.value);
    const int64_t capacity = keys.shape()[2];
    Tensor scores_bias = call_.input(bias);
    if (scores_bias) scores_bias = slice(lengthened(scores_bias, -1, capacity), -1, 0, capacity);
    Tensor mask;
    if (const int64_t window = call_.integer("local_window_size", -1);
        window >= 0 && window < capacity) {
      const Tensor own = reshape(positions_, {queries.shape()[0], 1, queries.shape()[2], 1});
      mask = greater(iota(capacity, DType::i64, call_.host()), own - window);
    }
    const double scale = call_.real("scale", 0.0F);
    const double softcap = call_.real("softcap", 0.0F);
    Tensor y;
    if (call_.input(head_sink) || call_.integer("smooth_softmax", 0) == 1) {
      // The sink is one more key, before all others, whose value is 0 and whose score is its bias.
      const auto after_zeros = [](const Tensor& x) { return pad(x, {0, 0, 1, 0, 0, 0, 0, 0}); };
      const Tensor is_sink = equal(iota(capacity + 1, DType::i64, call_.host()), 0);
      const Tensor zero = call_.scalar(0, queries.dtype());
      const Tensor sinks =
          call_.input(head_sink) ? reshape(call_.input(head_sink), {-1, 1, 1}) : zero;
      const auto shifted = [](const Tensor& x) { return pad(x, {0, 0, 0, 1, 0, 0, 0, 0}); };
      y = attention(queries, after_zeros(keys), after_zeros(values),
                    mask ? logical_or(is_sink, shifted(mask)) : mask,
                    where(is_sink, sinks, scores_bias ? shifted(scores_bias) : zero), scale,
                    softcap, is_causal(), 0, used_ + 1);
    } else {
      y = attention(queries, keys, values, mask, scores_bias, scale, softcap, is_causal(), 0,
                    used_);
    }
    return {with_heads_joined(y, queries.dtype()), keys, values};
  }

  const NodeCall& call_;
  Projections parts_;
  /// For each sample: how many keys are in use, and where its new tokens lie among them.
  Tensor used_;
  Tensor positions_;
};

class MultiHeadAttention {
 public:
  enum Input : uint8_t {
    query,
    key,
    value,
    projection_bias,
    padding_mask,
    bias,
    past_key,
    past_value,
    past_length,
    cache_indirection,
  };

  static void check(const Attributes& attributes) {
    const NodeProto& node = attributes.node();
    if (is_given(node, past_key) != is_given(node, past_value))
      reject("past_key and past_value must be given together");
    if (is_given(node, cache_indirection))
      unsupported("the input cache_indirection, of beam search");
    if (node.needs_output(3)) unsupported("the output of the scores");
    attributes.integer("num_heads");
  }

  static Results translate(const NodeCall& call) {
    auto [queries, keys, values] = projections(call);
    for (Tensor* part : {&queries, &keys, &values}) *part = transpose(*part, 1, 2);
    const int64_t count = keys.shape()[2];
    int64_t offset = 0;
    Tensor used;
    if (call.input(past_key) && call.input(past_length)) {
      const Tensor positions = token_positions(call.input(past_length), count, call.host());
      keys = with_tokens_written(call.input(past_key), keys, positions);
      values = with_tokens_written(call.input(past_value), values, positions);
      used = counts_of_samples(call.input(past_length), queries.shape()[0]) + count;
      offset = queries.shape()[2] - count;
    } else if (call.input(past_key)) {
      keys = concat({call.input(past_key), keys}, 2);
      values = concat({call.input(past_value), values}, 2);
      offset = keys.shape()[2] - count;
    }
    const Tensor y =
        attention(queries, keys, values, {}, scores_bias(call, keys.shape()[2], queries.dtype()),
                  call.real("scale", 0.0F), 0, call.flag("unidirectional"), offset, used);
    return {with_heads_joined(y, queries.dtype()), keys, values};
  }

 private:
  static Projections projections(const NodeCall& call) {
    const int64_t heads = call.integer("num_heads");
    // Packed ones are [batch, positions, heads, 3 or 2, size].
    const auto part = [&](Input input, std::string_view name, Input packed, int64_t index) {
      const Tensor& x = call.input(input);
      if (x && x.rank() == 4) return transpose(x, 1, 2);
      if (x && x.rank() != 5) return split_into_heads(x, heads, name);
      if (call.input(packed).rank() != 5)
        reject(fmt::format("{} is missing, and is not packed", name));
      return select(call.input(packed), 3, index);
    };
    const Input holder = call.input(key) ? key : query;
    const int64_t first = holder == key ? 0 : 1;
    Projections parts{part(query, "query", query, 0), part(key, "key", holder, first),
                      part(value, "value", holder, first + 1)};
    if (const Tensor& biases = call.input(projection_bias)) {
      // Keys and values that come with an axis of heads have their bias already.
      const bool is_cross_cache = call.input(key) && call.input(key).rank() == 4;
      int64_t start = 0;
      for (Tensor* x : {&parts.query, &parts.key, &parts.value}) {
        if (x != &parts.query && is_cross_cache) break;
        const Ints shape = x->shape().last(2);
        const Tensor own = reshape(slice(biases, 0, start, start + element_count(shape)), shape);
        start += own.element_count();
        *x = *x + own;
      }
    }
    return parts;
  }

  /// With mask_filter_value for each key that is padding. Absent if there is nothing to add.
  static Tensor scores_bias(const NodeCall& call, int64_t keys, DType dtype) {
    const Tensor given = call.input(bias) ? lengthened(call.input(bias), -1, keys) : Tensor();
    const Tensor& mask = call.input(padding_mask);
    if (!mask) return given;
    const int64_t batch = call.input(query).shape()[0];
    if (mask.rank() == 0 || mask.rank() > 3 || mask.shape()[0] != batch) {
      unsupported(fmt::format(
          "a key_padding_mask of {}, which is not one length, row or matrix for each sample",
          to_string(mask.shape())));
    }
    const Tensor is_seen =
        mask.rank() == 1
            ? less(iota(keys, DType::i64, call.host()), padded_to_rank(mask, 4))
            : greater(reshape(lengthened(mask, -1, keys),
                              {batch, 1, mask.rank() == 2 ? 1 : mask.shape()[1], keys}),
                      0);
    const Tensor penalty =
        where(is_seen, call.scalar(0, dtype), call.real("mask_filter_value", -10000.0F));
    return given ? given + penalty : penalty;
  }
};

Results rotary_embedding(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& cosines = call.input(2);
  if (cosines.rank() != 2 || cosines.shape()[1] == 0 || x.rank() < 3)
    reject(fmt::format("cannot turn {} by a table of {}", to_string(x.shape()),
                       to_string(cosines.shape())));
  const int64_t given = call.integer("num_heads", 0);
  const int64_t heads = given != 0 ? given : x.shape()[2] / (2 * cosines.shape()[1]);
  const Tensor by_head =
      x.rank() == 4 ? transpose(x, 1, 2) : split_into_heads(x, heads, "the input");
  const int64_t pairs = call.integer("rotary_embedding_dim", 0) / 2;
  const auto table = [&](size_t input) {
    return pairs != 0 ? slice(call.input(input), 1, 0, pairs) : call.input(input);
  };
  // One number is the position of the first token.
  const Tensor& ids = call.input(1);
  const Tensor positions =
      ids.rank() < 2 ? token_positions(ids, by_head.shape()[1], call.host()) : ids;
  const Tensor y = turned(by_head, table(2), table(3), positions, call.flag("interleaved"));
  return {x.rank() == 4 ? transpose(y, 1, 2) : reshape(y, x.shape())};
}

void check_rotary_embedding(const Attributes& attributes) {
  if (attributes.flag("is_packed_batching")) unsupported("is_packed_batching");
}

}  // namespace

Translations cached_attention_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  static constexpr Translation table[] = {
      of_microsoft(
          {"GroupQueryAttention",
           1,
           GroupQueryAttention::translate,
           {data, maybe, maybe, maybe, maybe, data, known, maybe, maybe, maybe, maybe, maybe, maybe,
            maybe, maybe, maybe, maybe},
           "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
           "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output "
           "rotary_interleaved scale sliding_window_cache smooth_softmax softcap v_quant_type",
           GroupQueryAttention::check,
           4}),
      of_microsoft({"MultiHeadAttention",
                    1,
                    MultiHeadAttention::translate,
                    {data, maybe, maybe, maybe, maybe, maybe, maybe, maybe, maybe, maybe},
                    "mask_filter_value num_heads scale unidirectional",
                    MultiHeadAttention::check,
                    4}),
      of_microsoft({"RotaryEmbedding",
                    1,
                    rotary_embedding,
                    {data, data, data, data},
                    "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
                    check_rotary_embedding}),
  };
  return table;
}

}  // namespace opdock::onnx
