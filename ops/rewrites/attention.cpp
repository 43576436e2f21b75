// softmax(query * keys + bias) * values, with scalars anywhere in the first product.
//
// Note [Hidden rows]
// Where each key of a query is hidden, softmax gives NaN but `attention` gives zeros. So the
// recorded calls must turn NaN into zeros too, or else such a row must be out of the question.
#include <cmath>
#include <limits>

#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
/// Of the calls that are looked through in a row.
constexpr int most_steps = 3;

/// Looks through products with scalars, and multiplies `scale` by them.
Node* without_scalars(Node* node, double& scale) {
  for (int step = 0; step < most_steps; ++step) {
    const bool divides = is_inner(node, ops().div);
    if (!divides && !is_inner(node, ops().mul)) break;
    const size_t side = divides || node->input(1)->scalar() ? 0 : 1;
    const double scalar = node->input(1 - side)->scalar().value_or(0);
    if (scalar == 0 || !is_like(node->input(side), node)) break;
    scale = divides ? scale / scalar : scale * scalar;
    node = node->input(side);
  }
  return node;
}

bool swaps_last_axes(const Node* node) {
  if (!is(node, ops().permute) && !is(node, ops().transpose)) return false;
  const auto rank = static_cast<int64_t>(node->rank());
  const auto from_zero = [&](int64_t axis) { return axis < 0 ? axis + rank : axis; };
  if (is(node, ops().transpose))
    return from_zero(node->attribute<int64_t>(1)) + from_zero(node->attribute<int64_t>(2)) ==
           2 * rank - 3;
  const auto order = node->attribute<std::vector<int64_t>>(1);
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

std::vector<double> distinct_elements(const core::Tensor& constant) {
  return core::read_numbers(
      {constant.layout().without_repeats(), constant.storage(), constant.offset()});
}

/// Whether `node` is a constant of which no row holds only the value `hidden`.
bool shows_a_key_in_each_row(const Node* node, double hidden) {
  const core::Tensor* constant = node->stored();
  if (constant == nullptr || node->rank() == 0) return false;
  const std::vector<double> elements = distinct_elements(*constant);
  const int64_t length = constant->layout().without_repeats().shape().back();
  for (auto row = elements.begin(); row != elements.end(); row += length) {
    if (std::count(row, row + length, hidden) == length) return false;
  }
  return true;
}

/// Whether only an input that is not finite, or an overflow, can put infinity into `bias`.
bool is_finite_by_design(const Node* bias) {
  const Operators& op = ops();
  constexpr int most_visits = 32;
  std::vector<const Node*> pending{bias};
  for (int visits = 0; !pending.empty(); ++visits) {
    const Node* node = pending.back();
    pending.pop_back();
    if (visits == most_visits) return false;
    if (!is_float(node->dtype())) continue;
    if (const core::Tensor* constant = node->stored()) {
      if (!std::ranges::all_of(distinct_elements(*constant),
                               [](double x) { return std::isfinite(x); }))
        return false;
    } else if (node->op() == nullptr) {
      if (!std::isfinite(node->scalar().value_or(0))) return false;
    } else {
      const std::array harmless{op.add,  op.sub,  op.mul,    op.neg,
                                op.cast, op.take, op.concat, op.where};
      if (node->op()->kind != schema::Kind::view && std::ranges::count(harmless, node->op()) == 0)
        return false;
      for (const Node::Argument& arg : node->args()) {
        if (arg.node != nullptr) pending.push_back(arg.node);
      }
    }
  }
  return true;
}

/// What softmax is applied to.
struct Scores {
  Node* query = nullptr;
  Node* columns = nullptr;
  Node* bias = nullptr;
  Node* mask = nullptr;
  bool mask_hides = false;
  double scale = 1;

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
    scale = 1;
    const Node* product = without_scalars(node, scale);
    if (!is_inner(product, ops().matmul)) return false;
    query = without_scalars(product->input(0), scale);
    columns = without_scalars(product->input(1), scale);
    return true;
  }

  /// See Note [Hidden rows].
  bool may_hide_a_row() const {
    if (mask != nullptr) {
      return !shows_a_key_in_each_row(mask, mask_hides ? 1 : 0) ||
             (bias != nullptr && !is_finite_by_design(bias));
    }
    return bias != nullptr && !shows_a_key_in_each_row(bias, minus_infinity) &&
           !is_finite_by_design(bias);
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

/// Matrix products broadcast in more ways than `attention` does.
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

bool adds_nothing(const Node* bias) {
  return bias->stored() != nullptr &&
         std::ranges::all_of(distinct_elements(*bias->stored()), [](double x) { return x == 0; });
}

}  // namespace

void recognise_attention(CallGraph& graph, Node& node) {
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
  Node* key = untransposed(scores.columns);
  if (key != nullptr) key = without_scalars(key, scores.scale);
  if (!std::isnormal(static_cast<float>(scores.scale)) ||
      !graph.has_kernel(ops().attention, node.dtype()) ||
      (guarded == nullptr && scores.may_hide_a_row()))
    return;

  Node* mask = scores.mask;
  if (mask != nullptr && mask->is_number()) return;
  if (scores.mask_hides) {
    if (!graph.has_kernel(ops().logical_not, DType::boolean)) return;
    mask = graph.add(ops().logical_not, {mask}, DType::boolean, mask->shape());
  }
  auto key_shape = with_heads(scores.columns);
  std::swap(key_shape[2], key_shape[3]);
  if (key == nullptr) {
    key = graph.add(ops().transpose, {scores.columns}, node.dtype(),
                    Ints(key_shape).last(scores.columns->rank()));
  }
  key = reshaped(graph, key, key_shape);
  Node* query = reshaped(graph, scores.query, with_heads(scores.query));
  Node* bias = scores.bias != nullptr && adds_nothing(scores.bias) ? nullptr : scores.bias;
  redefine_in_shape(graph, node, ops().attention,
                    {query, key, reshaped(graph, value, with_heads(value)), mask, bias,
                     od_box_float(scores.scale)},
                    with_heads(&node));
}

}  // namespace opdock::rewrites
