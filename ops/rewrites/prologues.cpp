// What comes before a product with a weight in blocks: a norm, a gate and the quantization of x. In
// a decoding step each of those is a launch for one row, which costs a GPU as much as the product.
#include <map>

#include "rewrites/activations.hpp"

namespace opdock::rewrites {
namespace {

/// Each of a kernel's blocks repeats the prologue, which pays only for a few rows.
constexpr int64_t most_prologue_rows = 8;

/// The argument of quantize_blocks, if its two results are the first inputs of this product.
Node* before_quantization(const Node& product) {
  if (!is(&product, ops().block_matmul_int8)) return nullptr;
  const Node* values = product.input(0);
  const Node* scales = product.input(1);
  const bool are_results = is(values, ops().quantize_blocks) &&
                           scales->kind() == Node::Kind::result && scales->inputs()[0] == values;
  return are_results ? values->input(0) : nullptr;
}

struct Prologue {
  Node* x;
  Node* norm_weight = nullptr;
  double epsilon = 0;
  Activation gate{};

  void take_gate() {
    if (!is_inner(x, ops().mul) || !is_like(x->input(0), x) || !is_like(x->input(1), x)) return;
    const auto gate_at = [&](size_t side) {
      Node* factor = x->input(side);
      const Activation found = activation_at(*factor);
      return factor->uses() == 1 && is_like(found.x, x) ? found : Activation{.x = factor};
    };
    const size_t side = gate_at(0).kind != Activation::Kind::none ? 0 : 1;
    gate = gate_at(side);
    x = x->input(1 - side);
  }

  /// Several products may each take the same norm, which then goes with the last of them.
  void take_norm() {
    if (!is(x, ops().rms_norm) || x->attribute<int64_t>(2) + 1 != std::ssize(x->shape())) return;
    Node* weight = x->input(1);
    if (weight == nullptr || weight->is_number() || weight->dtype() != x->dtype() ||
        weight->shape() != Ints{x->shape().back()} || !is_like(x->input(0), x))
      return;
    norm_weight = weight;
    epsilon = x->attribute<double>(3);
    x = x->input(0);
  }
};

}  // namespace

// Merging common subexpressions passes over calls with two results.
void share_quantized_inputs(Rewriter& graph) {
  std::map<const Node*, const Node*> first_products;
  graph.visit_all([&](Node& product) {
    const Node* blocks = before_quantization(product);
    if (blocks == nullptr) return;
    const Node* first = first_products.try_emplace(blocks, &product).first->second;
    if (first->input(0) == product.input(0)) return;
    Node::Arguments args = product.args();
    for (const size_t i : {0U, 1U}) args[i] = first->input(i);
    graph.redefine(product.op(), args);
  });
}

void fuse_prologue(Rewriter& graph, Node& node) {
  if (is_empty(&node) || node.is_constant() ||
      node.layout().element_count() / node.shape().back() > most_prologue_rows ||
      !graph.has_kernel(ops().fused_block_matmul, node.dtype()))
    return;
  const bool quantizes = is(&node, ops().block_matmul_int8);
  Node* x = quantizes ? before_quantization(node) : node.input(0);
  if (x == nullptr || x->dtype() != node.dtype() || is_empty(x)) return;
  if (quantizes) {
    std::vector<int64_t> shape = node.shape().to_vector();
    shape.back() = element_count(x->shape().last(2));
    x = reshaped(graph, x, shape);
  }
  Prologue prologue{x};
  prologue.take_gate();
  prologue.take_norm();
  if (!quantizes && prologue.x == x) return;

  const Node::Arguments old = node.args();
  const size_t weight = quantizes ? 2 : 1;
  graph.redefine(
      ops().fused_block_matmul,
      {prologue.x, old[weight], old[weight + 1], old[weight + 2], old[weight + 3], old[weight + 4],
       old[weight + 5], old[weight + 6], prologue.norm_weight, od_box_float(prologue.epsilon),
       prologue.gate.x, od_box_int(static_cast<int64_t>(prologue.gate.kind)),
       od_box_bool(quantizes ? 1 : 0)});
}

}  // namespace opdock::rewrites
