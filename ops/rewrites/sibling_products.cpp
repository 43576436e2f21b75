// Products of one input with several constant weights, as for the queries, keys and values of an
// attention, become one product with the weights side by side. Each result is a slice of it.
#include <map>
#include <memory>

#include "rewrites/activations.hpp"

namespace opdock::rewrites {
namespace {

/// Which of a product's arguments belong to its columns.
struct ProductForm {
  static constexpr size_t absent = SIZE_MAX;

  Operators::Op op;
  /// The arguments from here up to `weights_end` have an entry for each column along `axis`.
  size_t weights;
  size_t weights_end;
  size_t axis;
  size_t bias = absent;
  /// It follows the addend.
  size_t activation = absent;

  bool is_weight(size_t arg) const { return arg >= weights && arg < weights_end; }
};

const ProductForm* form_of(const Node& node) {
  static const ProductForm forms[] = {{ops().matmul, 1, 2, 1},
                                      {ops().gemm, 1, 2, 1, 2},
                                      {ops().fused_matmul, 1, 2, 1, 2, 4},
                                      {ops().widening_matmul, 1, 2, 1, 2, 4},
                                      {ops().block_matmul, 1, 4, 0, 5, 7},
                                      {ops().block_matmul_int8, 2, 5, 0, 6, 8}};
  const auto* found = std::ranges::find(forms, node.op(), &ProductForm::op);
  return found != std::end(forms) ? found : nullptr;
}

/// Only a stored constant is sure to exist before the first sibling, and lowering would not fold
/// the joining of one that is broadcast.
bool can_be_joined(const Node& constant, size_t axis, int64_t columns) {
  return constant.stored() != nullptr && constant.rank() > axis &&
         constant.shape()[axis] == columns &&
         constant.layout().unbroadcast().shape() == constant.shape();
}

/// What siblings have in common. Empty for a product that cannot be merged.
std::vector<int64_t> kinship_of(const Node& product, const ProductForm& form) {
  // An output would have to be copied out of the merged result.
  if (product.is_output() || product.is_constant() || product.rank() < 2 || is_empty(&product))
    return {};
  const bool is_plain = form.activation == ProductForm::absent;
  if (is_plain && !is_plain_product(&product)) return {};
  if (form.axis == 1 && (product.input(0)->rank() < 2 || product.input(1)->rank() != 2)) return {};
  const int64_t columns = product.shape().back();
  // A matmul or a gemm is a fused_matmul that lacks some of the epilogue.
  std::vector<int64_t> kinship{reinterpret_cast<intptr_t>(is_plain ? ops().fused_matmul : form.op)};
  const Node::Arguments args = product.args();
  for (size_t i = 0; i < args.size(); ++i) {
    const Node* input = args[i].node;
    if (input == nullptr) {
      if (i != form.activation && args[i].value.kind == OD_VALUE_INT)
        kinship.push_back(args[i].value.as.integer);
    } else if (i < form.weights) {
      kinship.push_back(input->id());
    } else if (i == form.bias || form.is_weight(i)) {
      const size_t axis = i == form.bias ? 0 : form.axis;
      if ((i == form.bias && input->rank() != 1) || !can_be_joined(*input, axis, columns))
        return {};
      kinship.push_back(static_cast<int64_t>(i));
      kinship.push_back(raw(input->dtype()));
      for (size_t other = 0; other < input->rank(); ++other)
        kinship.push_back(other == axis ? 0 : input->shape()[other]);
    } else {
      return {};
    }
  }
  return kinship;
}

class Siblings {
 public:
  explicit Siblings(const ProductForm& form) : form_(form) {}

  size_t size() const { return members_.size(); }

  void add(const Node& product) {
    members_.push_back(&product);
    columns_ += product.shape().back();
    activations_differ_ |= activation_of(product) != activation_of(*members_[0]);
    has_plain_member_ |= activation_of(product) == Activation::Kind::none;
  }

  /// Activations that differ become calls of their own. If a member has none, that takes no more
  /// launches than before, and in a gated layer the activation then joins a chain.
  bool pays() const { return members_.size() > 1 && (!activations_differ_ || has_plain_member_); }

  /// For each member in turn, while it is being visited.
  void redefine(Rewriter& graph, const Node& product) {
    if (merged_ == nullptr) merged_ = merge(graph);
    const int64_t start = std::exchange(next_column_, next_column_ + product.shape().back());
    const std::array<Node::Argument, 4> part{merged_, od_box_int(-1), od_box_int(start),
                                             od_box_int(next_column_)};
    const Activation::Kind activation = activation_of(product);
    if (!activations_differ_ || activation == Activation::Kind::none)
      return graph.redefine(ops().slice, part);
    redefine_as_activation(graph, activation,
                           graph.add(ops().slice, part, product.dtype(), product.shape()));
  }

 private:
  static Activation::Kind activation_of(const Node& product) {
    const size_t argument = form_of(product)->activation;
    if (argument == ProductForm::absent) return Activation::Kind::none;
    return static_cast<Activation::Kind>(product.attribute<int64_t>(argument));
  }

  std::vector<int64_t> widened(const Node& node, size_t axis) const {
    std::vector<int64_t> shape = node.shape().to_vector();
    shape[axis] = columns_;
    return shape;
  }

  Node* merge(Rewriter& graph) const {
    const Node& first = *members_[0];
    Node::Arguments args = first.args();
    for (size_t i = form_.weights; i < args.size(); ++i) {
      if (args[i].node == nullptr) continue;
      std::vector<Node*> parts(members_.size());
      std::ranges::transform(members_, parts.begin(), [&](const Node* m) { return m->input(i); });
      const size_t axis = i == form_.bias ? 0 : form_.axis;
      args[i] = graph.add_joining(ops().concat, parts, static_cast<int64_t>(axis),
                                  widened(*parts[0], axis));
    }
    if (activations_differ_ && form_.activation != ProductForm::absent)
      args[form_.activation] = od_box_int(0);
    return graph.add(form_.op, args, first.dtype(), widened(first, first.rank() - 1));
  }

  const ProductForm& form_;  ///< Of the first member.
  std::vector<const Node*> members_;
  int64_t columns_ = 0;
  bool activations_differ_ = false;
  bool has_plain_member_ = false;
  Node* merged_ = nullptr;
  int64_t next_column_ = 0;
};

}  // namespace

void merge_sibling_products(Rewriter& graph) {
  if (!graph.has_costly_launches()) return;
  // All results of a merged product live as long as the last. So the products of a value that every
  // layer reads, as a decoder does an encoder's output, are merged a few at a time.
  constexpr size_t most_siblings = 4;
  std::map<std::vector<int64_t>, std::shared_ptr<Siblings>> open_groups;
  std::map<const Node*, std::shared_ptr<Siblings>> groups;
  graph.visit_all([&](Node& node) {
    const ProductForm* form = form_of(node);
    if (form == nullptr) return;
    std::vector<int64_t> kinship = kinship_of(node, *form);
    if (kinship.empty()) return;
    std::shared_ptr<Siblings>& group = open_groups[std::move(kinship)];
    if (!group || group->size() == most_siblings) group = std::make_shared<Siblings>(*form);
    group->add(node);
    groups[&node] = group;
  });
  graph.visit_all([&](Node& node) {
    const auto found = groups.find(&node);
    if (found != groups.end() && found->second->pays()) found->second->redefine(graph, node);
  });
}

}  // namespace opdock::rewrites
