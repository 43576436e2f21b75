// LinearAttention, and the causal convolution that comes before it in Gated DeltaNet and Mamba.
// Both carry a state from one run to the next.
#include <fmt/core.h>

#include <cmath>

#include "operators/choice.hpp"
#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

enum class StateActivation : uint8_t { none, silu, swish };

bool ends_in_silu(const Attributes& attributes) {
  return choice_of(attributes, "activation", StateActivation::none, {"none", "silu", "swish"}) !=
         StateActivation::none;
}

int64_t causal_dilation(const Attributes& attributes) {
  return bounded_list("dilation", {attributes.integer("dilation", 1)}, 1, 1)[0];
}

void check_causal_conv(const Attributes& attributes) {
  ends_in_silu(attributes);
  causal_dilation(attributes);
}

void require_input_shape(const NodeCall& call, size_t input, Ints shape) {
  if (call.input(input).shape() == shape) return;
  reject(fmt::format("input '{}' must be {}, but is {}", call.node().inputs[input],
                     to_string(shape), to_string(call.input(input).shape())));
}

Results causal_conv_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& weight = call.input(1);
  if (x.rank() != 3 || weight.rank() != 3 || weight.shape()[2] == 0) {
    reject(
        fmt::format("the input and the weight must be [batch, channels, length] and "
                    "[channels, 1, taps], but are {} and {}",
                    to_string(x.shape()), to_string(weight.shape())));
  }
  for (const Tensor& input : call.inputs()) {
    if (input) require_one_dtype(x, input);
  }
  const int64_t channels = x.shape()[1];
  const int64_t taps = bounded_list("the kernel", {weight.shape()[2]}, 1, 1)[0];
  const int64_t dilation = causal_dilation(call);
  const int64_t history = (taps - 1) * dilation;
  require_input_shape(call, 1, {channels, 1, taps});
  if (call.input(3)) require_input_shape(call, 3, {x.shape()[0], channels, history});

  const Tensor samples =
      call.input(3) ? concat({call.input(3), x}, 2) : pad(x, {0, 0, history, 0, 0, 0});
  const Tensor state = slice(samples, 2, x.shape()[2]);
  if (x.element_count() == 0) return {x, state};
  const auto convolved = [&](const Tensor& signal) {
    return conv(signal, weight, call.input(2), {}, {}, {dilation}, channels);
  };
  if (!ends_in_silu(call)) return {convolved(samples), state};
  return {as_dtype(silu(convolved(widened_if_half(samples))), x.dtype()), state};
}

/// The heads of a node. Either several query heads read one state, or several states share a query
/// and a key.
struct LinearHeads {
  explicit LinearHeads(const Attributes& attributes)
      : queries(attributes.integer("q_num_heads")),
        keys(attributes.integer("kv_num_heads")),
        states(attributes.integer("v_num_heads", 0)) {
    const bool has_more_states = states != 0;
    if (!has_more_states) states = keys;
    if (std::min({queries, keys, states}) < 1 || queries % keys != 0 || states % keys != 0 ||
        (has_more_states && queries != keys)) {
      reject(fmt::format(
          "there are {} query, {} key and {} value heads, but each count must be a positive "
          "multiple of kv_num_heads, and with v_num_heads the first two must be equal",
          queries, keys, states));
    }
  }

  int64_t queries;
  int64_t keys;
  int64_t states;
};

enum class UpdateRule : uint8_t { linear, gated, delta, gated_delta };

void check_linear_attention(const Attributes& attributes) {
  using enum UpdateRule;
  LinearHeads{attributes};
  const UpdateRule rule = choice_of(attributes, "update_rule", gated_delta,
                                    {"linear", "gated", "delta", "gated_delta"});
  const std::vector<std::string>& inputs = attributes.node().inputs;
  const auto is_given = [&](size_t index) {
    return index < inputs.size() && !inputs[index].empty();
  };
  if (is_given(4) != (rule == gated || rule == gated_delta))
    reject("decay must be given for the update rules gated and gated_delta, and for no other");
  if (is_given(5) != (rule == delta || rule == gated_delta))
    reject("beta must be given for the update rules delta and gated_delta, and for no other");
}

/// Consecutive tokens in f32, as [batch, states, 1, tokens, width]. The queries have an entry on
/// the third axis for each head that reads a state.
struct LinearTokens {
  Tensor query;
  Tensor key;
  Tensor value;
  /// These two may be absent. The width of the decay is 1 or that of a key.
  Tensor decay;
  Tensor beta;

  int64_t count() const { return key.shape()[3]; }
  LinearTokens part(int64_t first, int64_t length) const {
    const auto cut = [&](const Tensor& x) { return x ? slice(x, 3, first, first + length) : x; };
    return {cut(query), cut(key), cut(value), cut(decay), cut(beta)};
  }
};

LinearTokens read_linear_tokens(const NodeCall& call, const LinearHeads& heads) {
  const Ints query = call.input(0).shape();
  const Ints value = call.input(2).shape();
  if (query.size() != 3 || value.size() != 3 || query[2] < heads.queries ||
      value[2] < heads.states) {
    reject(fmt::format("query and value must be [batch, tokens, heads * width], but are {} and {}",
                       to_string(query), to_string(value)));
  }
  const int64_t key_width = query[2] / heads.queries;
  const auto by_head = [&](size_t input, int64_t count, int64_t readers, int64_t width) {
    require_one_dtype(call.input(0), call.input(input));
    require_input_shape(call, input, {query[0], query[1], count * readers * width});
    const Tensor x = widened_if_half(call.input(input));
    return permute(reshape(x, {query[0], query[1], count, readers, width}), {0, 2, 3, 1, 4});
  };
  const auto for_each_state = [&](const Tensor& x) {
    if (heads.states == heads.keys) return x;
    return reshape(
        expand(x, {query[0], heads.keys, heads.states / heads.keys, query[1], key_width}),
        {query[0], heads.states, 1, query[1], key_width});
  };
  const auto ends_in = [&](size_t input, int64_t extent) {
    return call.input(input).rank() == 3 && call.input(input).shape()[2] == extent;
  };
  return {for_each_state(by_head(0, heads.keys, heads.queries / heads.keys, key_width)),
          for_each_state(by_head(1, heads.keys, 1, key_width)),
          by_head(2, heads.states, 1, value[2] / heads.states),
          call.input(4) ? by_head(4, heads.states, 1, ends_in(4, heads.states) ? 1 : key_width)
                        : Tensor(),
          call.input(5) ? by_head(5, ends_in(5, 1) ? 1 : heads.states, 1, 1) : Tensor()};
}

/// `x` with an axis of one element before its last `following`.
Tensor with_unit_axis(const Tensor& x, int64_t following) {
  std::vector<int64_t> shape = x.shape().to_vector();
  shape.insert(shape.end() - following, 1);
  return reshape(x, shape);
}

/// Advances a state of [batch, states, 1, key width, value width] over chunks of tokens. Within a
/// chunk, the recurrence is a few matrix products, so a plan grows with the chunks alone.
class LinearRecurrence {
 public:
  LinearRecurrence(Tensor state, int64_t chunk, Device host) : state_(std::move(state)) {
    const Tensor columns = iota(chunk, DType::i32, host);
    const Tensor rows = padded_to_rank(columns, 2);
    is_after_ = greater(rows, columns);
    identity_ = cast(equal(rows, columns), DType::f32);
    const Tensor differing_bits = bitwise_xor(rows, columns);
    for (int64_t size = 1; size < chunk; size *= 2)
      joins_.push_back(logical_and(is_after_, equal(trunc_div(differing_bits, size), 1)));
  }

  const Tensor& state() const { return state_; }
  /// Gives the outputs of these tokens, before they are scaled.
  Tensor advance(const LinearTokens& tokens) {
    return tokens.count() == 1 ? advance_by_one(tokens) : advance_by_chunk(tokens);
  }

 private:
  Tensor advance_by_one(const LinearTokens& token) {
    if (token.decay) state_ = state_ * exp(transpose(token.decay));
    const Tensor update =
        token.beta ? (token.value - matmul(token.key, state_)) * token.beta : token.value;
    state_ = state_ + transpose(token.key) * update;
    return matmul(token.query, state_);
  }

  Tensor advance_by_chunk(const LinearTokens& tokens) {
    const int64_t count = tokens.count();
    const Tensor keys = transpose(tokens.key);
    Tensor from_start;
    Tensor between;
    if (tokens.decay) {
      from_start = exp(cumsum(tokens.decay, -2));
      // [t, width, s]: how much of token s is left at token t. Each sum is made afresh, since a
      // difference of running sums would lose small decays after a large one.
      const Tensor is_after = with_unit_axis(corner(is_after_, count), 1);
      between = exp(cumsum(where(is_after, with_unit_axis(tokens.decay, 0), 0), -3));
    }
    const bool decays_by_element = between && tokens.decay.shape().back() != 1;
    const Tensor keys_at_each = decays_by_element ? between * with_unit_axis(keys, 2) : Tensor();
    // What rows of queries or keys read from the old state, and their weights for each update.
    const auto recalled = [&](const Tensor& rows) {
      return matmul(from_start ? rows * from_start : rows, state_);
    };
    const auto scores = [&](const Tensor& rows) {
      if (decays_by_element) return select(matmul(with_unit_axis(rows, 1), keys_at_each), -2, 0);
      return between ? matmul(rows, keys) * select(between, -2, 0) : matmul(rows, keys);
    };

    Tensor updates = tokens.value;
    if (tokens.beta) {
      // Each update corrects what its key reads, which includes the updates before it.
      updates = matmul(inverse_of_unit_triangle(scores(tokens.key) * tokens.beta, count),
                       (updates - recalled(tokens.key)) * tokens.beta);
    }
    Tensor outputs =
        recalled(tokens.query) + matmul(triangle(scores(tokens.query), false), updates);
    if (from_start) state_ = state_ * transpose(slice(from_start, -2, count - 1));
    state_ = state_ + matmul(between ? keys * select(between, -3, count - 1) : keys, updates);
    return outputs;
  }

  /// Of the identity plus the part of x below its diagonal. Each round joins the inverses of pairs
  /// of diagonal blocks. A series in powers of x would take as many products, but it cancels.
  Tensor inverse_of_unit_triangle(const Tensor& x, int64_t count) const {
    const auto join = [&](size_t round) { return where(corner(joins_[round], count), x, 0); };
    Tensor inverse = corner(identity_, count) - join(0);
    for (size_t round = 1; int64_t{1} << round < count; ++round)
      inverse = inverse - matmul(matmul(inverse, join(round)), inverse);
    return inverse;
  }

  /// For the last chunk, which may be short.
  static Tensor corner(const Tensor& square, int64_t count) {
    return slice(slice(square, 0, 0, count), 1, 0, count);
  }

  Tensor state_;
  Tensor is_after_;
  Tensor identity_;
  /// For blocks of 1, 2, 4 and so on: the elements that lie between those of a pair.
  std::vector<Tensor> joins_;
};

int64_t tokens_in_chunk(const NodeCall& call, const LinearTokens& tokens) {
  constexpr int64_t most_chunks = 4096;
  // A decay for each element of a key takes memory for each pair of tokens in a chunk.
  const bool decays_by_element = tokens.decay && tokens.decay.shape().back() != 1;
  const int64_t chunk = call.node().needs_output(2) ? 1 : decays_by_element ? 32 : 64;
  if (tokens.count() > chunk * most_chunks) {
    throw Error(OD_UNSUPPORTED,
                fmt::format("it takes {} tokens at most, but has {}; run them in parts, and carry "
                            "the state over",
                            chunk * most_chunks, tokens.count()));
  }
  return std::min(chunk, tokens.count());
}

Results linear_attention_node(const NodeCall& call) {
  const LinearHeads heads(call);
  const LinearTokens tokens = read_linear_tokens(call, heads);
  const int64_t batch = tokens.key.shape()[0];
  const int64_t key_width = tokens.key.shape()[4];
  const int64_t value_width = tokens.value.shape()[4];
  const DType dtype = call.input(0).dtype();
  const std::vector<int64_t> state_shape{batch, heads.states, key_width, value_width};
  if (call.input(3)) require_input_shape(call, 3, state_shape);
  const Tensor past = call.input(3) ? call.input(3) : expand(call.scalar(0, dtype), state_shape);
  const std::vector<int64_t> shape{batch, tokens.count(),
                                   std::max(heads.queries, heads.states) * value_width};
  if (tokens.count() == 0) {
    return {expand(call.scalar(0, dtype), shape), past,
            expand(call.scalar(0, past.dtype()), {batch, 0, heads.states, key_width, value_width})};
  }

  const int64_t chunk = tokens_in_chunk(call, tokens);
  LinearRecurrence recurrence(with_unit_axis(widened_if_half(past), 2), chunk, call.host());
  std::vector<Tensor> outputs;
  std::vector<Tensor> states;
  for (int64_t first = 0; first < tokens.count(); first += chunk) {
    outputs.push_back(permute(recurrence.advance(tokens.part(first, chunk)), {0, 3, 1, 2, 4}));
    if (call.node().needs_output(2)) states.push_back(transpose(recurrence.state(), 1, 2));
  }
  const double given = call.real("scale", 0.0F);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(key_width));
  return {as_dtype(reshape(concat(outputs, 1), shape) * scale, dtype),
          as_dtype(reshape(recurrence.state(), state_shape), past.dtype()),
          states.empty() ? Tensor() : as_dtype(concat(states, 1), past.dtype())};
}

}  // namespace

Translations linear_attention_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  constexpr Uses of_conv = {data, data, maybe, maybe};
  constexpr Uses of_attention = {data, data, data, maybe, maybe, maybe};
  static constexpr Translation table[] = {
      {"CausalConvWithState", 27, causal_conv_node, of_conv, "activation", check_causal_conv, 2},
      {"CausalConvWithState", 29, causal_conv_node, of_conv, "activation dilation",
       check_causal_conv, 2},
      // `chunk_size` is a hint that changes no result.
      {"LinearAttention", 27, linear_attention_node, of_attention,
       "chunk_size kv_num_heads q_num_heads scale update_rule", check_linear_attention, 2},
      {"LinearAttention", 29, linear_attention_node, of_attention,
       "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads", check_linear_attention,
       3},
  };
  return table;
}

}  // namespace opdock::onnx
