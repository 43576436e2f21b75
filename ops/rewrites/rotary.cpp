// Rotary embeddings as transformers writes them: x * cos + concat(-second half, first half) * sin.
#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

bool joins_two_along_last_axis(const Node* node) {
  return is(node, ops().concat) && node->inputs().size() == 2 &&
         node->attribute<int64_t>(1) + 1 == std::ssize(node->shape());
}

/// Whether `part` is half of the last axis of `x`, from `first` on.
bool is_half_of(const Node* part, const Node* x, int64_t first) {
  if (!is(part, ops().slice) || part->input(0) != x) return false;
  const int64_t size = x->shape().back();
  const auto start = part->attribute<int64_t>(2);
  return part->attribute<int64_t>(1) + 1 == std::ssize(x->shape()) &&
         part->attribute<int64_t>(4) == 1 && part->shape().back() * 2 == size &&
         (start == first || start == first - size);
}

bool is_quarter_turn_of(const Node* turned, const Node* x) {
  if (!joins_two_along_last_axis(turned) || turned->uses() != 1 || !is_like(x, turned))
    return false;
  const Node* negated = turned->inputs()[0];
  return is_inner(negated, ops().neg) && is_half_of(negated->input(0), x, x->shape().back() / 2) &&
         is_half_of(turned->inputs()[1], x, 0);
}

/// Whether the two halves of a table's last axis are equal. The operator has one angle for a pair,
/// where the formula has one for each element.
bool repeats_its_angles(const Node* table, int64_t size) {
  constexpr int most_steps = 8;
  const Operators& op = ops();
  for (int step = 0; step < most_steps; ++step) {
    if (table->op() == nullptr || table->rank() == 0 || table->shape().back() != size) break;
    if (joins_two_along_last_axis(table)) return table->inputs()[0] == table->inputs()[1];
    const bool is_scaled = is(table, op.mul) && table->input(1)->scalar();
    if (!is_scaled && !is(table, op.cos) && !is(table, op.sin) && !is(table, op.cast) &&
        !is(table, op.reshape))
      break;
    table = table->input(0);
  }
  return false;
}

}  // namespace

void recognise_rotary(Rewriter& graph, Node& node) {
  if (!is_inner(node.input(0), ops().mul) || !is_inner(node.input(1), ops().mul) ||
      is_empty(&node) || !graph.has_kernel(ops().rotary, node.dtype()))
    return;
  // The three bits choose the order of the sum and of its two products.
  for (size_t order = 0; order < 8; ++order) {
    const Node* straight = node.input(order % 2);
    const Node* turned = node.input(1 - order % 2);
    Node* x = straight->input(order / 2 % 2);
    if (!is_like(x, &node) || !is_quarter_turn_of(turned->input(order / 4), x)) continue;
    const int64_t size = x->shape().back();
    std::array tables{straight->input(1 - order / 2 % 2), turned->input(1 - order / 4)};
    const auto fits = [&](const Node* table) {
      return repeats_its_angles(table, size) && table->dtype() == x->dtype();
    };
    if (!std::ranges::all_of(tables, fits)) continue;
    for (Node*& table : tables) {
      std::vector<int64_t> shape = table->shape().to_vector();
      shape.back() = size / 2;
      table = graph.add(ops().slice, {table, od_box_int(-1), od_box_int(0), od_box_int(size / 2)},
                        x->dtype(), shape);
    }
    return graph.redefine(ops().rotary, {x, tables[0], tables[1]});
  }
}

}  // namespace opdock::rewrites
