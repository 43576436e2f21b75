// Bias, residual and activation, taken into the convolution or matrix product before them.
#include "rewrites/activations.hpp"

namespace opdock::rewrites {
namespace {

/// A product, and what is added to it.
struct Sum {
  Node* product = nullptr;
  Node* bias = nullptr;
  Node* addend = nullptr;
  bool has_grown = false;
};

/// Whether it varies along the last axis at most.
bool is_row(const Node* node) {
  return node->rank() == 0 || node->layout().element_count() == node->shape().back();
}

Sum product_alone(Node* node) {
  if (is(node, ops().conv)) return {node, node->input(2)};
  if (is(node, ops().matmul) && node->input(0)->rank() >= 2 && node->input(1)->rank() >= 2)
    return {node};
  if (is(node, ops().gemm) && node->attribute<double>(3) == 1 &&
      (node->input(2) == nullptr || node->attribute<double>(4) == 1))
    return {node, node->input(2)};
  return {};
}

/// Adds `term` to a sum that reshapes may have brought to the shape of `total`.
Sum with_term(Sum sum, Node* term, const Node* total) {
  const Node* product = sum.product;
  if (product == nullptr || term->dtype() != product->dtype()) return {};
  const bool fits_as_row = is_row(term) && total->rank() != 0 && term->rank() <= product->rank() &&
                           total->shape().back() == product->shape().back();
  if (total->shape() != product->shape() && !fits_as_row &&
      term->layout().element_count() != total->layout().element_count())
    return {};
  const bool is_bias = sum.bias == nullptr && fits_as_row && !is(product, ops().conv);
  if (!is_bias && sum.addend != nullptr) return {};
  (is_bias ? sum.bias : sum.addend) = term;
  sum.has_grown = true;
  return sum;
}

/// Nothing else reads what lies between the product and `node`.
Sum sum_at(Node* node, int depth) {
  const bool is_sum = is(node, ops().add);
  if (!is_sum && !is(node, ops().reshape)) return product_alone(node);
  if (depth == 0) return {};
  if (!is_sum) return node->input(0)->uses() == 1 ? sum_at(node->input(0), depth - 1) : Sum();
  // Of two products, the later one can stay where it is.
  const size_t later = node->input(0)->position() < node->input(1)->position() ? 1 : 0;
  for (const size_t side : {later, 1 - later}) {
    Node* part = node->input(side);
    if (part->uses() != 1 || !is_like(part, node)) continue;
    const Sum sum = with_term(sum_at(part, depth - 1), node->input(1 - side), node);
    if (sum.product != nullptr) return sum;
  }
  return {};
}

bool fuse(CallGraph& graph, Node& node, const Sum& sum, Activation::Kind kind) {
  const Node* product = sum.product;
  const bool activates = kind != Activation::Kind::none;
  if (product == nullptr || is_empty(product) || (!activates && !sum.has_grown)) return false;
  const bool is_conv = is(product, ops().conv);
  const bool has_fused =
      graph.has_kernel(is_conv ? ops().fused_conv : ops().fused_matmul, node.dtype());
  const bool has_one_term = sum.bias == nullptr || sum.addend == nullptr;
  if (!has_fused &&
      (is_conv || activates || !has_one_term || !graph.has_kernel(ops().gemm, node.dtype())))
    return false;

  graph.label_as(*product);
  const Ints shape = product->shape();
  const bool is_whole = sum.addend != nullptr && sum.addend->rank() != 0 &&
                        sum.addend->layout().element_count() == product->layout().element_count();
  Node* addend = is_whole ? reshaped(graph, sum.addend, shape) : sum.addend;
  const od_value activation = od_box_int(static_cast<int64_t>(kind));
  const std::span<const Node::Argument> args = product->args();
  if (is_conv) {
    redefine_in_shape(
        graph, node, ops().fused_conv,
        {args[0], args[1], sum.bias, addend, args[3], args[4], args[5], args[6], activation},
        shape);
  } else if (has_fused) {
    redefine_in_shape(graph, node, ops().fused_matmul,
                      {args[0], args[1], sum.bias, addend, activation}, shape);
  } else {
    redefine_in_shape(graph, node, ops().gemm,
                      {args[0], args[1], addend != nullptr ? addend : sum.bias}, shape);
  }
  return true;
}

}  // namespace

void fuse_epilogue(CallGraph& graph, Node& node) {
  // Two sums, each after a reshape, and a reshape before the activation.
  constexpr int deepest = 5;
  if (is(&node, ops().add)) {
    fuse(graph, node, sum_at(&node, deepest), Activation::Kind::none);
    return;
  }
  const Activation activation = activation_at(node);
  if (activation.kind == Activation::Kind::none) return;
  if (activation.x->uses() != activation.reads ||
      !fuse(graph, node, sum_at(activation.x, deepest), activation.kind))
    contract(graph, activation);
}

}  // namespace opdock::rewrites
