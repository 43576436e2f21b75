// The tree is weight-balanced: no side weighs over three times the other. After an edit, one single
// or double rotation at each level restores that.
#include "operators/tensor_sequence.hpp"

#include <fmt/core.h>

#include <array>

namespace opdock::onnx {

struct TensorSequence::Node {
  Tensor item;
  /// The items before it, and those after it.
  std::array<std::shared_ptr<const Node>, 2> sides;
  size_t size;
};

namespace {
namespace sequence_tree {

using Node = TensorSequence::Node;
using Tree = std::shared_ptr<const Node>;

size_t count(const Tree& tree) { return tree ? tree->size : 0; }
size_t weight_of(const Tree& tree) { return count(tree) + 1; }

/// `near` goes to `side` of the item, and `far` to the other.
Tree joined(const Tensor& item, size_t side, Tree near, Tree far) {
  Node node{item, {}, count(near) + count(far) + 1};
  node.sides[side] = std::move(near);
  node.sides[1 - side] = std::move(far);
  return std::make_shared<const Node>(std::move(node));
}

/// The same for two trees that were in balance before one item came or went.
Tree balanced(const Tensor& item, size_t side, const Tree& near, const Tree& far) {
  if (weight_of(far) > 3 * weight_of(near)) return balanced(item, 1 - side, far, near);
  if (weight_of(near) <= 3 * weight_of(far)) return joined(item, side, near, far);
  const Tree& outer = near->sides[side];
  const Tree& inner = near->sides[1 - side];
  if (weight_of(inner) < 2 * weight_of(outer))
    return joined(near->item, side, outer, joined(item, side, inner, far));
  return joined(inner->item, side, joined(near->item, side, outer, inner->sides[side]),
                joined(item, side, inner->sides[1 - side], far));
}

Tree built(List<Tensor> items) {
  if (items.empty()) return nullptr;
  const size_t middle = items.size() / 2;
  return joined(items[middle], 0, built(items.first(middle)), built(items.subspan(middle + 1)));
}

const Tensor& item_at(const Tree& tree, size_t index) {
  const size_t before = count(tree->sides[0]);
  if (index == before) return tree->item;
  return index < before ? item_at(tree->sides[0], index)
                        : item_at(tree->sides[1], index - before - 1);
}

Tree inserted(const Tree& tree, size_t index, const Tensor& item) {
  if (!tree) return joined(item, 0, nullptr, nullptr);
  const auto& [left, right] = tree->sides;
  if (index <= count(left)) return balanced(tree->item, 0, inserted(left, index, item), right);
  return balanced(tree->item, 0, left, inserted(right, index - weight_of(left), item));
}

Tree erased(const Tree& tree, size_t index) {
  const auto& [left, right] = tree->sides;
  if (index < count(left)) return balanced(tree->item, 0, erased(left, index), right);
  if (index > count(left))
    return balanced(tree->item, 0, left, erased(right, index - weight_of(left)));
  return right ? balanced(item_at(right, 0), 0, left, erased(right, 0)) : left;
}

void collect(const Tree& tree, std::vector<Tensor>& items) {
  if (!tree) return;
  collect(tree->sides[0], items);
  items.push_back(tree->item);
  collect(tree->sides[1], items);
}

}  // namespace sequence_tree
}  // namespace

void TensorSequence::check_length(uint64_t length) {
  constexpr uint64_t longest = 10'000'000;
  if (length <= longest) return;
  throw Error(OD_OVER_LIMIT, fmt::format("a sequence may have {} tensors, but this one would have "
                                         "{}; keep them in one tensor",
                                         longest, length));
}

TensorSequence::TensorSequence(List<Tensor> items) {
  check_length(items.size());
  root_ = sequence_tree::built(items);
}

size_t TensorSequence::size() const { return sequence_tree::count(root_); }

const Tensor& TensorSequence::operator[](size_t index) const {
  return sequence_tree::item_at(root_, index);
}

std::vector<Tensor> TensorSequence::items() const {
  std::vector<Tensor> all;
  all.reserve(size());
  sequence_tree::collect(root_, all);
  return all;
}

TensorSequence TensorSequence::with(size_t index, const Tensor& item) const {
  check_length(size() + 1);
  TensorSequence longer;
  longer.root_ = sequence_tree::inserted(root_, index, item);
  return longer;
}

TensorSequence TensorSequence::without(size_t index) const {
  TensorSequence shorter;
  shorter.root_ = sequence_tree::erased(root_, index);
  return shorter;
}

}  // namespace opdock::onnx
