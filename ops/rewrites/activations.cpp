#include "rewrites/activations.hpp"

#include <cmath>
#include <numbers>

namespace opdock::rewrites {
namespace {

using Kind = Activation::Kind;

/// The value of a scalar that a formula may hold. Others could cancel each other on paper, and yet
/// overflow or underflow in the recorded steps; they count as any other tensor does.
std::optional<double> moderate_scalar(const Node* node) {
  const std::optional<double> scalar = node->scalar();
  return scalar && std::abs(*scalar) >= 1.0 / 32 && std::abs(*scalar) <= 32 ? scalar : std::nullopt;
}

/// Reads calls as a polynomial in x, so that the order and grouping of its terms do not matter.
class CubicReader {
 public:
  /// From the constant term up.
  using Cubic = std::array<double, 4>;

  explicit CubicReader(const Node* x) : x_(x) {}

  bool finds(const Node* node, const Cubic& wanted) {
    constexpr int deepest = 6;
    is_cubic_ = true;
    reads_ = 0;
    const Cubic found = read(node, deepest);
    return is_cubic_ && std::ranges::equal(found, wanted, [&](double a, double b) {
             return is_near(a, b, x_->dtype());
           });
  }
  /// Of x, in what was last found.
  uint32_t reads() const { return reads_; }

 private:
  Cubic give_up() {
    is_cubic_ = false;
    return {};
  }

  Cubic product(const Cubic& a, const Cubic& b) {
    Cubic result{};
    for (size_t i = 0; i < a.size(); ++i) {
      for (size_t j = 0; j < b.size(); ++j) {
        if (a[i] == 0 || b[j] == 0) continue;
        if (i + j >= result.size()) return give_up();
        result[i + j] += a[i] * b[j];
      }
    }
    return result;
  }

  /// Like terms might cancel, and then their rounding is part of the meaning.
  Cubic sum(Cubic a, const Cubic& b) {
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] != 0 && b[i] != 0) return give_up();
      a[i] += b[i];
    }
    return a;
  }

  Cubic read(const Node* node, int depth) {
    if (node == x_) {
      ++reads_;
      return {0, 1};
    }
    if (const std::optional<double> scalar = moderate_scalar(node)) return {*scalar};
    const bool is_known =
        is(node, ops().add) || is(node, ops().mul) || is(node, ops().div) || is(node, ops().pow);
    if (!is_known || node->uses() != 1 || depth == 0 || !is_cubic_) return give_up();
    const Cubic a = read(node->input(0), depth - 1);
    if (is(node, ops().add)) return sum(a, read(node->input(1), depth - 1));
    if (is(node, ops().mul)) return product(a, read(node->input(1), depth - 1));
    const double b = moderate_scalar(node->input(1)).value_or(0);
    if (is(node, ops().div)) return b != 0 ? product(a, {1 / b}) : give_up();
    if (b == 2) return product(a, a);
    return b == 3 ? product(product(a, a), a) : give_up();
  }

  const Node* x_;
  bool is_cubic_ = true;
  uint32_t reads_ = 0;
};

/// A product of scalars and of other factors, in any grouping.
class Factors {
 public:
  explicit Factors(Node& root) { split(root, 3); }

  double scale = 1;
  size_t count = 0;
  /// The first two.
  std::array<Node*, 2> others{};

 private:
  void split(Node& node, int depth) {
    const double divisor = is(&node, ops().div) ? moderate_scalar(node.input(1)).value_or(0) : 0;
    if (depth == 0 || (divisor == 0 && !is(&node, ops().mul))) return keep(node);
    take(*node.input(0), depth - 1);
    if (divisor != 0) {
      scale /= divisor;
    } else {
      take(*node.input(1), depth - 1);
    }
  }

  void take(Node& node, int depth) {
    if (const std::optional<double> scalar = moderate_scalar(&node)) {
      scale *= *scalar;
    } else {
      split(node, node.uses() == 1 ? depth : 0);
    }
  }

  void keep(Node& node) {
    if (count < others.size()) others[count] = &node;
    ++count;
  }
};

/// x, for relu(x) and maximum(x, 0).
Node* under_relu(const Node* node) {
  if (is(node, ops().relu)) return node->input(0);
  return is(node, ops().maximum) ? beside(node, 0) : nullptr;
}

Node* under_relu6(const Node* node) {
  const auto under_cap = [](const Node* cap) {
    return is(cap, ops().minimum) ? beside(cap, 6) : nullptr;
  };
  if (const Node* inner = under_cap(node)) return inner->uses() == 1 ? under_relu(inner) : nullptr;
  const Node* inner = under_relu(node);
  return inner != nullptr && inner->uses() == 1 ? under_cap(inner) : nullptr;
}

/// What scale * x * gate is.
Activation gated(double scale, Node* x, const Node* gate) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (gate->uses() != 1) return {};
  CubicReader reader(x);
  const auto found = [&](Kind kind, double wanted_scale) {
    return is_near(scale, wanted_scale, x->dtype()) ? Activation{kind, x, reader.reads() + 1}
                                                    : Activation();
  };
  if (is(gate, ops().sigmoid) && reader.finds(gate->input(0), {0, 1})) return found(Kind::silu, 1);
  // Files hold the slope as an f32, whatever the dtype of x. So for f64 it is another function.
  if (is(gate, ops().hard_sigmoid) && reader.finds(gate->input(0), {0, 1}) &&
      is_near(gate->attribute<double>(1), 1.0 / 6, x->dtype()) && gate->attribute<double>(2) == 0.5)
    return found(Kind::hard_swish, 1);
  if (const Node* line = under_relu6(gate); line != nullptr && reader.finds(line, {3, 1}))
    return found(Kind::hard_swish, 1.0 / 6);

  const Node* curve = is(gate, ops().add) ? beside(gate, 1) : nullptr;
  if (is_inner(curve, ops().erf) && reader.finds(curve->input(0), {0, 1 / sqrt2}))
    return found(Kind::gelu, 0.5);
  constexpr double slope = sqrt2 * inv_sqrtpi;
  if (is_inner(curve, ops().tanh) && reader.finds(curve->input(0), {0, slope, 0, slope * 0.044715}))
    return found(Kind::gelu_tanh, 0.5);
  return {};
}

Activation any_activation_at(Node& node) {
  if (Node* x = under_relu6(&node)) return {Kind::relu6, x};
  if (Node* x = under_relu(&node)) return {Kind::relu, x};
  if (is(&node, ops().gelu))
    return {node.attribute<int64_t>(1) == 0 ? Kind::gelu : Kind::gelu_tanh, node.input(0)};
  if (is(&node, ops().silu)) return {Kind::silu, node.input(0)};
  if (is(&node, ops().hard_swish)) return {Kind::hard_swish, node.input(0)};
  const Factors factors(node);
  if (factors.count != 2) return {};
  const auto [first, second] = factors.others;
  const Activation found = gated(factors.scale, first, second);
  return found.x != nullptr ? found : gated(factors.scale, second, first);
}

/// For relu6, that of its first step.
Operators::Op operator_of(Kind kind) {
  switch (kind) {
    case Kind::gelu:
    case Kind::gelu_tanh: return ops().gelu;
    case Kind::silu: return ops().silu;
    case Kind::hard_swish: return ops().hard_swish;
    default: return ops().relu;
  }
}

}  // namespace

Activation activation_at(Node& node) {
  const Activation found = any_activation_at(node);
  return is_like(found.x, &node) && is_float(node.dtype()) ? found : Activation{Kind::none, &node};
}

void contract(Rewriter& graph, const Activation& activation) {
  const bool is_formula = activation.reads > 1;
  if (is_formula && graph.has_kernel(operator_of(activation.kind), activation.x->dtype()))
    redefine_as_activation(graph, activation.kind, activation.x);
}

void redefine_as_activation(Rewriter& graph, Kind kind, Node* x) {
  const Operators::Op op = operator_of(kind);
  if (kind == Kind::gelu_tanh) return graph.redefine(op, {x, od_box_int(1)});
  if (kind != Kind::relu6) return graph.redefine(op, {x});
  graph.redefine(ops().minimum, {graph.add(op, {x}, x->dtype(), x->shape()), graph.add_number(6)});
}

}  // namespace opdock::rewrites
