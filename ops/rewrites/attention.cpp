// softmax(query * keys * scale + bias) * values becomes `fused_attention`, which has a place for
// each of those steps. Factors on the query or the keys stay calls of their own. See
// Note [Steps keep their order].
#include <cmath>
#include <limits>

#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// The other input, if `node` multiplies or divides that by a finite scalar other than 0.
Node* under_scalar(const Node* node, double& scalar) {
  const bool divides = is_inner(node, ops().div);
  if (!divides && !is_inner(node, ops().mul)) return nullptr;
  const size_t side = divides || node->input(1)->scalar() ? 0 : 1;
  const double found = node->input(1 - side)->scalar().value_or(0);
  if (!std::isnormal(found) || !is_like(node->input(side), node)) return nullptr;
  scalar = found;
  return node->input(side);
}

bool swaps_last_axes(const Node* node) {
  if (!is(node, ops().permute) && !is(node, ops().transpose)) return false;
  const auto rank = static_cast<int64_t>(node->rank());
  const auto from_zero = [&](int64_t axis) { return axis < 0 ? axis + rank : axis; };
  if (is(node, ops().transpose))
    return from_zero(node->attribute<int64_t>(1)) + from_zero(node->attribute<int64_t>(2)) ==
           2 * rank - 3;
  const auto& order = node->attribute<std::vector<int64_t>>(1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (from_zero(order[static_cast<size_t>(axis)]) !=
        (axis < rank - 2 ? axis : 2 * rank - 3 - axis))
      return false;
  }
  return true;
}

/// What `columns` is the transpose of, if that was recorded. One exporter joins the leading axes
/// for the transposition, which copies unless the batch is 1.
Node* untransposed(const Node* columns) {
  if (swaps_last_axes(columns)) return columns->input(0);
  const auto keeps_matrices = [](const Node* node) {
    return is(node, ops().reshape) && node->rank() >= 2 && node->input(0)->rank() >= 2 &&
           Ints(node->shape().last(2)) == Ints(node->input(0)->shape().last(2));
  };
  if (!keeps_matrices(columns) || !swaps_last_axes(columns->input(0))) return nullptr;
  Node* rows = columns->input(0)->input(0);
  return keeps_matrices(rows) ? rows->input(0) : rows;
}

/// What softmax is applied to.
struct Scores {
  Node* query = nullptr;
  Node* columns = nullptr;
  Node* bias = nullptr;
  Node* mask = nullptr;
  bool mask_hides = false;
  double scale = 1;
  double divisor = 1;

  /// False unless `node` is such scores.
  bool find(Node* node) {
    if (is_inner(node, ops().where)) {
      mask_hides = holds(node->input(1), minus_infinity);
      Node* shown = node->input(mask_hides ? 2 : 1);
      if ((!mask_hides && !holds(node->input(2), minus_infinity)) || !is_like(shown, node))
        return false;
      mask = node->input(0);
      node = shown;
    }
    if (!is_inner(node, ops().add)) return find_product(node);
    for (const size_t side : {0U, 1U}) {
      bias = node->input(1 - side);
      if (is_like(node->input(side), node) && bias->dtype() == node->dtype() &&
          find_product(node->input(side)))
        return true;
    }
    return false;
  }

  bool find_product(Node* node) {
    scale = divisor = 1;
    if (Node* dividend = is(node, ops().div) ? under_scalar(node, divisor) : nullptr)
      node = dividend;
    if (Node* product = is(node, ops().mul) ? under_scalar(node, scale) : nullptr) node = product;
    if (!is_inner(node, ops().matmul)) return false;
    query = node->input(0);
    columns = node->input(1);
    return true;
  }
};

/// The softmax in where(is_nan(softmax), 0, softmax).
Node* under_nan_guard(const Node* node) {
  if (!is_inner(node, ops().where) || !holds(node->input(1), 0)) return nullptr;
  Node* weights = node->input(2);
  const bool is_guard = is_inner(node->input(0), ops().is_nan) &&
                        node->input(0)->input(0) == weights && weights->uses() == 2;
  return is_guard && is_like(weights, node) ? weights : nullptr;
}

/// [batch, heads, positions, size], from a rank of 2 to 4.
std::array<int64_t, 4> with_heads(const Node* node) {
  std::array<int64_t, 4> shape{1, 1, 1, 1};
  std::ranges::copy_backward(node->shape(), shape.end());
  return shape;
}

/// Matrix products broadcast in more ways than `fused_attention` does.
bool fit_together(const Node& result, const Scores& scores, const Node* value) {
  for (const Node* node :
       std::array<const Node*, 4>{&result, scores.query, scores.columns, value}) {
    if (node->rank() < 2 || node->rank() > 4 || node->dtype() != result.dtype() || is_empty(node))
      return false;
  }
  const auto query = with_heads(scores.query);
  const auto key = with_heads(scores.columns);
  return key[0] == query[0] && (key[1] == query[1] || key[1] == 1) &&
         with_heads(value)[0] == key[0] && with_heads(value)[1] == key[1];
}

/// Whether `attention` means the same as the recorded steps without a guard. It has rules of its
/// own for hidden keys, so none may be hidden. Its kernels may scale the query instead of the
/// scores, so the factor must not enlarge it.
bool is_plain_attention(const Scores& scores) {
  const double factor = std::abs(scores.scale / scores.divisor);
  return scores.mask == nullptr && factor <= 1 && factor >= 0x1p-20 &&
         (scores.bias == nullptr ||
          Rewriter::holds_only(*scores.bias, [](double x) { return std::isfinite(x); }));
}

/// The transpose of `columns`, in `shape`. A factor on transposed keys is applied to the keys
/// instead, which gives the same elements without the transposition.
Node* keys_of(Rewriter& graph, Node* columns, Ints shape) {
  double factor = 1;
  const Node* unscaled = under_scalar(columns, factor);
  Node* key = untransposed(unscaled != nullptr ? unscaled : columns);
  if (key == nullptr) {
    key = graph.add(ops().transpose, {columns}, columns->dtype(), shape.last(columns->rank()));
  } else if (unscaled != nullptr) {
    Node* scalar = columns->input(columns->input(0) == unscaled ? 1 : 0);
    key = graph.add(columns->op(), {reshaped(graph, key, shape), scalar}, key->dtype(), shape);
  }
  return reshaped(graph, key, shape);
}

}  // namespace

void recognise_attention(Rewriter& graph, Node& node) {
  Node* value = node.input(1);
  const Node* guarded = under_nan_guard(node.input(0));
  const Node* weights = guarded != nullptr ? guarded : node.input(0);
  if (!is(weights, ops().softmax) || (guarded == nullptr && weights->uses() != 1)) return;
  const auto axis = weights->attribute<int64_t>(1);
  Scores scores;
  if ((axis != -1 && axis != std::ssize(weights->shape()) - 1) ||
      !is_like(weights->input(0), weights) || weights->dtype() != node.dtype() ||
      !scores.find(weights->input(0)) || !fit_together(node, scores, value))
    return;
  // Recorded halves round each score, which moves the weights by more than the tolerance.
  if (is_half(node.dtype())) return;
  const bool keeps_steps = graph.has_kernel(ops().fused_attention, node.dtype());
  if (!keeps_steps && (guarded != nullptr || !graph.has_kernel(ops().attention, node.dtype()) ||
                       !is_plain_attention(scores)))
    return;

  Node* mask = scores.mask;
  if (mask != nullptr && mask->is_number()) return;
  if (scores.mask_hides) {
    if (!graph.has_kernel(ops().logical_not, DType::boolean)) return;
    mask = graph.add(ops().logical_not, {mask}, DType::boolean, mask->shape());
  }
  auto key_shape = with_heads(scores.columns);
  std::swap(key_shape[2], key_shape[3]);
  Node* key = keys_of(graph, scores.columns, key_shape);
  Node* query = reshaped(graph, scores.query, with_heads(scores.query));
  value = reshaped(graph, value, with_heads(value));
  Node* bias = scores.bias;
  if (bias != nullptr && Rewriter::holds_only(*bias, [](double x) { return x == 0; }))
    bias = nullptr;
  if (keeps_steps) {
    redefine_in_shape(graph, node, ops().fused_attention,
                      {query, key, value, mask, bias, od_box_float(scores.scale),
                       od_box_float(scores.divisor), od_box_bool(guarded != nullptr ? 1 : 0)},
                      with_heads(&node));
  } else {
    redefine_in_shape(graph, node, ops().attention,
                      {query, key, value, mask, bias, od_box_float(scores.scale / scores.divisor)},
                      with_heads(&node));
  }
}

// This moves a factor past a sum, against Note [Steps keep their order]. But dot products of f16
// are made in f32, where they can neither overflow nor underflow, and a factor of up to 1 overflows
// nothing in f16 either.
void absorb_query_factors(Rewriter& graph, Node& node) {
  constexpr size_t scale = 5;
  if (node.dtype() != DType::f16 || !graph.has_kernel(node.op(), node.dtype())) return;
  for (int step = 0; step < 2 && is(node.input(0), ops().mul); ++step) {
    double factor = 1;
    Node* query = under_scalar(node.input(0), factor);
    const auto given = node.attribute<double>(scale);
    const auto size = static_cast<double>(std::max<int64_t>(node.input(0)->shape().back(), 1));
    const double product = (given != 0 ? given : 1 / std::sqrt(size)) * factor;
    if (query == nullptr || std::abs(factor) > 1 || std::abs(product) < 0x1p-14) return;
    Node::Arguments args = node.args();
    args[0] = query;
    args[scale] = od_box_float(product);
    graph.redefine(node.op(), args);
  }
}

}  // namespace opdock::rewrites
