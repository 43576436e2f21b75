// ONNX Runtime's Attention and QAttention: self-attention that includes its input projection.
#include <fmt/core.h>

#include "operators/heads.hpp"
#include "operators/quantization.hpp"

namespace opdock::onnx {
namespace {

void check_projected_attention(const Attributes& attributes) {
  if (const int64_t heads = attributes.integer("num_heads"); heads < 1 || heads > INT32_MAX)
    reject(fmt::format("num_heads is {}, but must be 1 or more", heads));
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (attributes.flag(name)) unsupported(name);
  }
  const NodeProto& node = attributes.node();
  if (node.type == "Attention" && node.inputs.size() > 6 && !node.inputs[6].empty())
    unsupported("the input past_sequence_length");
}

/// What follows the projection. The mask, the past and the bias of the scores may be absent.
class ProjectedAttention {
 public:
  /// `projected` has the queries, the keys and the values side by side.
  ProjectedAttention(const NodeCall& call, const Tensor& projected, const Tensor& past)
      : call_(call) {
    const int64_t heads = call.integer("num_heads");
    const int64_t width = query_width(projected);
    const auto part = [&](int64_t start, int64_t stop, std::string_view name) {
      return transpose(split_into_heads(slice(projected, 2, start, stop), heads, name), 1, 2);
    };
    queries_ = part(0, width, "the queries");
    keys_ = part(width, 2 * width, "the keys");
    values_ = part(2 * width, projected.shape()[2], "the values");
    if (!past && !call.node().needs_output(1)) return;

    if (keys_.shape() != values_.shape())
      reject("with past or present, all of qkv_hidden_sizes must be equal");
    const Ints shape = keys_.shape();
    const Tensor both =
        reshape(slice(projected, 2, width), {shape[0], shape[2], 2, heads, shape[3]});
    present_ = permute(both, {2, 0, 3, 1, 4});
    if (!past) return;
    if (past.rank() != 5 || past.shape() != Ints{2, shape[0], heads, past.shape()[3], shape[3]}) {
      reject(fmt::format("past must be [2, {}, {}, positions, {}], but is {}", shape[0], heads,
                         shape[3], to_string(past.shape())));
    }
    present_ = concat({past, present_}, 3);
    keys_ = select(present_, 0, 0);
    values_ = select(present_, 0, 1);
  }

  Results results(const Tensor& mask, Tensor bias) const {
    const DType dtype = queries_.dtype();
    const double filter = call_.real("mask_filter_value", -10000.0F);
    // Optimisers often write the lowest f32 here, which f16 cannot hold.
    const DType wide = mask && dtype == DType::f16 && filter < -65504 ? DType::f32 : dtype;
    if (bias) bias = as_dtype(bias, wide);
    if (const Tensor is_seen = mask ? seen_keys(mask) : Tensor()) {
      const Tensor penalty = where(is_seen, call_.scalar(0, wide), call_.scalar(filter, wide));
      bias = bias ? bias + penalty : penalty;
    }
    const Tensor y =
        attention(as_dtype(queries_, wide), as_dtype(keys_, wide), as_dtype(values_, wide), {},
                  bias, call_.real("scale", 0.0F), 0, call_.flag("unidirectional"),
                  keys_.shape()[2] - queries_.shape()[2]);
    return {with_heads_joined(y, dtype), present_};
  }

 private:
  /// Of all heads together. The keys have the same.
  int64_t query_width(const Tensor& projected) const {
    const int64_t columns = projected.shape()[2];
    const std::vector<int64_t> sizes = call_.integers("qkv_hidden_sizes");
    if (sizes.empty()) {
      if (columns % 3 == 0) return columns / 3;
      reject(fmt::format("the weights have {} columns, which are not three equal parts", columns));
    }
    if (sizes.size() != 3 || sizes[0] != sizes[1] || sizes[0] < 1 || sizes[0] > columns / 2 ||
        sizes[2] != columns - 2 * sizes[0]) {
      reject(fmt::format(
          "qkv_hidden_sizes is {}, but must be three sizes that add up to the {} columns of the "
          "weights, of which the first two are equal",
          to_string(sizes), columns));
    }
    return sizes[0];
  }

  /// Broadcasts to the scores. Absent if the mask tells no key from another.
  Tensor seen_keys(const Tensor& mask) const {
    const int64_t batch = queries_.shape()[0];
    const int64_t count = queries_.shape()[2];
    const int64_t total = keys_.shape()[2];
    const Ints shape = mask.shape();
    const auto position = [&] { return iota(total, mask.dtype(), call_.host()); };
    const auto bounds = [&](int64_t list) {
      return padded_to_rank(slice(mask, 0, list * batch, (list + 1) * batch), 4);
    };
    // After the lengths, the longest form has their running sums, which add nothing.
    if (shape == Ints{batch} || shape == Ints{3 * batch + 2}) return less(position(), bounds(0));
    if (shape == Ints{2 * batch})
      return logical_and(less(position(), bounds(0)), greater_equal(position(), bounds(1)));
    if (shape == Ints{batch, 1} || shape == Ints{1, 1}) return {};
    if (shape == Ints{batch, total}) return greater(reshape(mask, {batch, 1, 1, total}), 0);
    if (shape == Ints{batch, count, total})
      return greater(reshape(mask, {batch, 1, count, total}), 0);
    if (mask.rank() == 4 && shape[3] >= total && shape == Ints{batch, 1, shape[3], shape[3]})
      return greater(slice(slice(mask, 2, total - count, total), 3, 0, total), 0);
    reject(
        fmt::format("mask_index must be [{0}], [{1}], [{2}], [{0}, {4}], [{0}, {3}, {4}], or [{0}, "
                    "1, n, n] for "
                    "an n of at least {4}, but is {5}",
                    batch, 2 * batch, 3 * batch + 2, count, total, to_string(shape)));
  }

  const NodeCall& call_;
  /// [batch, heads, positions, size]
  Tensor queries_;
  Tensor keys_;
  Tensor values_;
  /// The keys and the values, along a new first axis.
  Tensor present_;
};

/// Both operators begin with the input, the weights and their bias.
void check_projection_shapes(const NodeCall& call) {
  const Tensor& weights = call.input(1);
  if (call.input(0).rank() != 3 || weights.rank() != 2) {
    reject(
        fmt::format("the input must be [batch, positions, size] and the weights a matrix, but they "
                    "are {} and {}",
                    to_string(call.input(0).shape()), to_string(weights.shape())));
  }
  if (const Tensor& bias = call.input(2); bias && bias.shape() != weights.shape().last(1)) {
    reject(fmt::format("the bias must be [{}], but is {}", weights.shape()[1],
                       to_string(bias.shape())));
  }
}

Results projected_attention(const NodeCall& call) {
  enum : uint8_t { x, weights, bias, mask, past, scores_bias };
  check_projection_shapes(call);
  const Tensor product = matmul(call.input(x), call.input(weights));
  const Tensor projected = call.input(bias) ? product + call.input(bias) : product;
  return ProjectedAttention(call, projected, call.input(past))
      .results(call.input(mask), call.input(scores_bias));
}

/// Only the projection is in integers.
Results quantized_projected_attention(const NodeCall& call) {
  enum : uint8_t { x, weights, bias, x_scale, weight_scale, mask, x_zero, weight_zero, past };
  check_projection_shapes(call);
  const Tensor sums = translate_as(
      "MatMulInteger", call,
      {call.input(x), call.input(weights), call.input(x_zero), call.input(weight_zero)})[0];
  const Tensor step = widened_if_half(reshape(call.input(x_scale), {})) *
                      widened_if_half(per_position(call.input(weight_scale), sums, -1));
  const Tensor projected =
      as_dtype(cast(sums, DType::f32) * step + call.input(bias), call.input(bias).dtype());
  return ProjectedAttention(call, projected, call.input(past)).results(call.input(mask), {});
}

}  // namespace

Translations projected_attention_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  static constexpr Translation table[] = {
      of_microsoft({"Attention",
                    1,
                    projected_attention,
                    {data, data, maybe, maybe, maybe, maybe, maybe},
                    "do_rotary mask_filter_value num_heads past_present_share_buffer "
                    "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
                    check_projected_attention,
                    2}),
      of_microsoft(
          {"QAttention",
           1,
           quantized_projected_attention,
           {data, data, data, data, data, maybe, maybe, maybe, maybe},
           "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
           check_projected_attention,
           2}),
  };
  return table;
}

}  // namespace opdock::onnx
