// A plan's recorded calls as a graph, on which the operator set's rewrites work.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/inline_vector.hpp"
#include "calls/recorder.hpp"

namespace opdock::core {

/// A value: an input of the plan, a constant, a number, or the result of a call.
class Node {
 public:
  /// An attribute, a tensor, or nothing.
  struct Argument {
    Argument() = default;
    Argument(od_value attribute) : value(attribute) {}
    Argument(Node* input) : node(input) {}

    od_value value = od_box_none();
    Node* node = nullptr;
  };

  /// Leaves the room for arguments as it is, where a defaulted one would have it zeroed.
  Node() noexcept {}

  /// The call that makes it, if any.
  const Operator* op() const { return op_; }
  /// One for each of the operator's, and then the members of its lists of tensors. A result of a
  /// call with several has none.
  std::span<const Argument> args() const { return args_; }
  /// Null for an optional tensor that is absent.
  Node* input(size_t arg) const { return args_[arg].node; }
  /// In the form that kernels meet, or the default. Axes may still count from the end.
  template <class T>
  T attribute(size_t arg) const {
    return std::get<T>(read(arg));
  }

  /// How many arguments it is, plus one if it is an output of the plan.
  uint32_t uses() const { return uses_; }
  bool is_output() const { return is_output_; }
  /// Calls that come later have higher positions.
  uint32_t position() const { return position_; }

  /// A number counts as an f32 of rank 0.
  const Layout& layout() const { return *layout_; }
  DType dtype() const { return layout().dtype(); }
  Ints shape() const { return layout().shape(); }
  size_t rank() const { return layout().rank(); }

  bool is_number() const { return tensor_ == nullptr; }
  /// Null unless it is a constant with elements to read.
  const Tensor* stored() const {
    return is_number() || tensor_->is_placeholder() ? nullptr : tensor_;
  }
  /// Also for what a rewrite computes from constants alone, which lowering folds.
  bool is_constant() const { return is_constant_; }
  /// Of a number, or of a stored constant of one element, if a double holds that exactly.
  std::optional<double> scalar() const { return scalar_; }

 private:
  friend class CallGraph;
  using Arguments = InlineVector<Argument, 5>;

  schema::Attribute read(size_t arg) const;
  od_value boxed() const { return is_number() ? number_ : od_box_tensor(tensor_); }

  const Operator* op_ = nullptr;
  Arguments args_;
  Tensor* tensor_ = nullptr;
  const Layout* layout_ = nullptr;
  od_value number_{};
  std::optional<double> scalar_;
  uint32_t uses_ = 0;
  /// Of the recorded call whose label it has.
  uint32_t position_ = 0;
  bool is_output_ = false;
  bool is_constant_ = false;
  bool is_as_recorded_ = false;
  /// What its readers are to read instead.
  Node* substitute_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
};

/// Nothing checks a rewrite's calls before they are lowered. Each operation takes constant time,
/// counted over the whole graph, and none recurses.
class CallGraph {
 public:
  using Calls = decltype(Recording::calls);
  using Arguments = List<Node::Argument>;
  using Operators = List<const Operator*>;
  using Rule = void(CallGraph&, Node&);

  /// Some output needs each of `recorded`. They must outlive the graph, and the attributes of new
  /// calls may point only into them or into the shapes of nodes.
  CallGraph(const Calls& recorded, std::span<const TensorRef> outputs, const Device& device);
  CallGraph(const CallGraph&) = delete;
  CallGraph& operator=(const CallGraph&) = delete;

  bool has_kernel(const Operator* op, DType dtype) const;

  /// Both show `rule` each call that is still needed of these operators, which have one result.
  void visit(Operators operators, Rule* rule);
  void visit_backwards(Operators operators, Rule* rule);
  /// Makes the readers of a call read an earlier one with the same arguments.
  void merge_repeats();

  /// A new call, just before the one being visited, and with its label.
  Node* add(const Operator* op, Arguments args, DType dtype, Ints shape);
  /// The same for an operator whose arguments are `x` and the shape of its result.
  Node* add_shaping(const Operator* op, Node* x, Ints shape);
  /// Another view of the memory of a stored constant.
  Node* add_view(const Tensor& constant, const Layout& layout);
  Node* add_number(double value);
  /// Computes the node being visited in another way. Calls that only it needed are dropped.
  void redefine(const Operator* op, Arguments args);
  /// The call being visited, and those added for it from now on, take the label of `other`.
  void label_as(const Node& other) { current_->position_ = other.position_; }
  /// Makes its readers read `same`, unless it is an output. Not while visiting backwards.
  void substitute(Node& same);

  Calls calls() const;

 private:
  /// Of a number, without `tensor`.
  Node& add_node(Tensor* tensor);
  Node* add_leaf(Tensor& tensor);
  Node* add_leaf(const od_value& number);
  void set_call(Node& node, const Operator* op, Arguments args);
  void insert(Node& node, Node& before);
  void release(Node& node);
  /// Makes it the node being visited, with the inputs that were substituted on the way. False if it
  /// is not needed.
  bool enter(Node& node) {
    if (node.uses_ == 0) return false;
    if (has_substitutes_) read_substitutes(node);
    current_ = &node;
    return true;
  }
  static void read_substitutes(Node& node);
  std::shared_ptr<const RecordedCall> record(const Node& node) const;

  const Calls& calls_;
  const Device& device_;
  /// No block outgrows its room, so nodes stay where they are.
  std::vector<std::vector<Node>> blocks_;
  Layout number_layout_;
  std::vector<TensorRef> made_;
  /// Closes the ring of calls.
  Node end_;
  Node* current_ = nullptr;
  /// In this visit.
  bool has_substitutes_ = false;
  std::vector<Node*> unneeded_;
};

/// The calls after the operator set's rewrites. The outputs stay the same tensors.
CallGraph::Calls rewritten(const CallGraph::Calls& calls, std::span<const TensorRef> outputs,
                           const Device& device);

}  // namespace opdock::core
