// Layer norm and RMS norm. The quotient is recognised first, and then takes in its weight and bias.
#include <cmath>

#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

/// The first axis of a mean over the last ones that keeps them; else -1.
int64_t first_axis_of_lanes(const Node* mean) {
  if (!is_inner(mean, ops().mean) || !mean->attribute<bool>(2)) return -1;
  const auto rank = static_cast<int64_t>(mean->rank());
  const auto& axes = mean->attribute<std::vector<int64_t>>(1);
  if (axes.empty()) return -1;
  const int64_t first = rank - std::ssize(axes);
  return axes[0] == first ? first : -1;
}

/// v, for sqrt(v).
Node* under_root(const Node* node) { return is_inner(node, ops().sqrt) ? node->input(0) : nullptr; }

/// v, for 1 / sqrt(v) and pow(v, -0.5).
Node* under_inverse_root(const Node* node) {
  if (is_inner(node, ops().div) && holds(node->input(0), 1)) return under_root(node->input(1));
  return is_inner(node, ops().pow) && holds(node->input(1), -0.5) ? node->input(0) : nullptr;
}

/// `node` is x / sqrt(radicand).
bool recognise_quotient(Rewriter& graph, const Node& node, Node* x, const Node* radicand) {
  if (!is_inner(radicand, ops().add) || !is_like(x, &node) || is_empty(x)) return false;
  // In halves, the squares of ordinary numbers overflow or underflow, and a kernel's would not.
  if (is_half(node.dtype())) return false;
  const size_t side = radicand->input(1)->scalar() ? 0 : 1;
  const Node* mean = radicand->input(side);
  const double written = radicand->input(1 - side)->scalar().value_or(-1);
  // The recorded sum rounds it, possibly to 0, which makes NaN of a row of zeros.
  const double epsilon = node.dtype() == DType::f32 ? static_cast<float>(written) : written;
  const int64_t axis = first_axis_of_lanes(mean);
  if (axis < 0 || !(epsilon >= 0) || std::isinf(epsilon)) return false;
  const Node* square = mean->input(0);
  if (square->uses() != 1 || base_of_square(square) != x) return false;

  const uint32_t uses_within = is(square, ops().mul) ? 3 : 2;
  const bool is_centred = is(x, ops().sub) && x->uses() == uses_within &&
                          first_axis_of_lanes(x->input(1)) == axis &&
                          x->input(1)->input(0) == x->input(0) && is_like(x->input(0), x);
  if (is_centred && graph.has_kernel(ops().layer_norm, node.dtype())) {
    graph.redefine(ops().layer_norm,
                   {x->input(0), {}, {}, od_box_int(axis), od_box_float(epsilon)});
  } else if (graph.has_kernel(ops().rms_norm, node.dtype())) {
    graph.redefine(ops().rms_norm, {x, {}, od_box_int(axis), od_box_float(epsilon)});
  }
  return true;
}

/// `node` is norm * parameter, or norm + parameter.
bool take_parameter(Rewriter& graph, const Node& node, const Node* norm, Node* parameter) {
  constexpr size_t weight = 1;
  constexpr size_t bias = 2;
  const size_t slot = is(&node, ops().mul) ? weight : bias;
  const bool has_room = is_inner(norm, ops().layer_norm)
                            ? norm->input(bias) == nullptr
                            : is_inner(norm, ops().rms_norm) && slot == weight;
  if (!has_room || norm->input(slot) != nullptr || !is_like(norm, &node)) return false;
  Node::Arguments args = norm->args();
  const auto axis = norm->attribute<int64_t>(args.size() - 2);
  const Ints lane = node.shape().subspan(static_cast<size_t>(axis));
  if (parameter->shape() != lane || parameter->dtype() != node.dtype() ||
      !graph.has_kernel(norm->op(), node.dtype()))
    return false;
  args[slot] = parameter;
  graph.redefine(norm->op(), args);
  return true;
}

}  // namespace

void recognise_norm(Rewriter& graph, Node& node) {
  if (is(&node, ops().div)) {
    recognise_quotient(graph, node, node.input(0), under_root(node.input(1)));
    return;
  }
  const bool is_product = is(&node, ops().mul);
  for (const size_t side : {0U, 1U}) {
    Node* x = node.input(side);
    Node* other = node.input(1 - side);
    if (take_parameter(graph, node, x, other) ||
        (is_product && recognise_quotient(graph, node, x, under_inverse_root(other))))
      return;
  }
}

// Models in halves widen x for a norm because its squares need the range. A kernel for halves
// computes in f32 by itself.
void drop_casts_around_norm(Rewriter& graph, Node& node) {
  const Node* norm = node.input(0);
  if (!is_half(node.dtype()) || !is_inner(norm, ops().rms_norm) || norm->dtype() != DType::f32 ||
      norm->input(1) != nullptr || !is(norm->input(0), ops().cast))
    return;
  Node::Arguments args = norm->args();
  args[0] = norm->input(0)->input(0);
  if (is_like(args[0].node, &node) && graph.has_kernel(ops().rms_norm, node.dtype()))
    graph.redefine(ops().rms_norm, args);
}

}  // namespace opdock::rewrites
