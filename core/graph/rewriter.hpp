// All that the operator set's rewrites may use of the core: they read nodes, and change the graph
// through a Rewriter. The core knows them only as the passes of an OperatorSet.
#pragma once

#include <vector>

#include "graph/node.hpp"

namespace opdock::core {

class Graph;
struct Derivation;

/// Each operation takes constant time, counted over the whole graph, and none recurses.
class Rewriter {
 public:
  using Arguments = List<Node::Argument>;
  using Operators = List<const Operator*>;
  using Rule = void(Rewriter&, Node&);

  Rewriter(Graph& graph, const Device& device) : graph_(graph), device_(device) {}

  /// No fewer than there are calls.
  size_t node_count() const;
  /// Of a built-in operator.
  static const Operator* operator_named(std::string_view name);
  bool has_kernel(const Operator* op, DType dtype) const;
  /// Whether the device replays plans as graphs, which is done where a launch costs much.
  bool has_costly_launches() const;
  /// The elements of a stored constant, without those that a broadcast repeats.
  static std::vector<double> distinct_elements(const Node& constant);
  /// Whether `node` is a stored constant all of whose elements pass `test`.
  static bool holds_only(const Node& node, const std::function<bool(double)>& test);

  /// Both show `rule` each call that is still needed of these operators, which have one result.
  void visit(Operators operators, Rule* rule);
  void visit_backwards(Operators operators, Rule* rule);
  /// The same for every call that is still needed.
  void visit_all(const std::function<void(Node&)>& rule);

  /// A new call, just before the one being visited, and with its label. The rule vouches for the
  /// dtype and the shape of its result.
  Node* add(const Operator* op, Arguments args, DType dtype, Ints shape);
  /// The same for an operator whose arguments are `x` and the shape of its result.
  Node* add_shaping(const Operator* op, Node* x, Ints shape);
  /// The same for an operator whose arguments are a list of tensors and an axis.
  Node* add_joining(const Operator* op, std::span<Node* const> parts, int64_t axis, Ints shape);
  /// Another view of the memory of a stored constant.
  Node* add_view(const Node& constant, Ints shape, Ints strides);
  Node* add_number(double value);
  Node* add_integer(int64_t value);
  /// Whether `constant` is some view of a weight that stands for a call of `op` which has not been
  /// made yet. See Note [Derived constants].
  static bool is_deferred(const Node& constant, const Operator* op);
  /// The arguments of such a call, if `constant` is just its result. Else nothing.
  Node::Arguments deferred_arguments(const Node& constant, const Operator* op);

  /// Computes the node being visited in another way. Calls that only it needed are dropped.
  void redefine(const Operator* op, Arguments args);
  /// The call being visited, and those added for it from now on, take the label of `other`.
  void label_as(const Node& other);
  /// Makes its readers read `same`, unless it is an output. Not while visiting backwards.
  void substitute(Node& same);

 private:
  /// Checks the arguments, and lists the nodes among them.
  static CallRef bind(const Operator* op, Arguments args, Node::Inputs& inputs);
  Node* insert(CallRef call, Node::Inputs inputs, DType dtype, Ints shape);
  /// Makes it the node being visited, with the inputs that were substituted on the way. False if it
  /// is not needed.
  bool enter(Node& node);
  void release(Node& node);

  Graph& graph_;
  const Device& device_;
  Node* current_ = nullptr;
  /// In this visit.
  bool has_substitutes_ = false;
  std::vector<Node*> unneeded_;
  /// The attributes that `deferred_arguments` gave point into these.
  std::vector<std::shared_ptr<const Derivation>> derivations_;
};

/// A named step of the rewrites.
struct RewritePass {
  const char* name;
  void (*run)(Rewriter& graph);
};

}  // namespace opdock::core
