#include "graph/rewriter.hpp"

#include "constants/weight.hpp"
#include "graph/graph.hpp"
#include "kernels/prepared_kernel.hpp"
#include "tensor/number.hpp"

namespace opdock::core {
namespace {

bool is_among(Rewriter::Operators operators, const Operator* op) {
  return std::ranges::find(operators, op) != operators.end();
}

std::shared_ptr<const Derivation> derivation_behind(const Node& constant, const Operator* op) {
  const Tensor* tensor = constant.stored();
  const Weight* weight = tensor != nullptr ? as_weight(*tensor->storage()) : nullptr;
  auto derivation = weight != nullptr ? weight->derivation() : nullptr;
  return derivation && derivation->op == op ? derivation : nullptr;
}

}  // namespace

size_t Rewriter::node_count() const { return graph_.size(); }

const Operator* Rewriter::operator_named(std::string_view name) {
  return &Registry::instance().find(name);
}

bool Rewriter::has_kernel(const Operator* op, DType dtype) const {
  return op->takes(dtype) &&
         std::ranges::any_of(device_.kernels(op->name),
                             [&](const od_kernel& kernel) { return kernel_takes(kernel, dtype); });
}

bool Rewriter::has_costly_launches() const { return device_.has_graphs(); }

std::vector<double> Rewriter::distinct_elements(const Node& constant) {
  const Tensor& tensor = *constant.stored();
  return read_numbers(Tensor(tensor.layout().unbroadcast(), tensor.storage(), tensor.offset()));
}

bool Rewriter::holds_only(const Node& node, const std::function<bool(double)>& test) {
  const Tensor* tensor = node.stored();
  return tensor != nullptr &&
         all_numbers(Tensor(tensor->layout().unbroadcast(), tensor->storage(), tensor->offset()),
                     test);
}

bool Rewriter::enter(Node& node) {
  if (node.is_dropped_) return false;
  if (has_substitutes_) {
    for (Node*& input : node.inputs_) {
      if (input->substitute_ != nullptr) input = input->substitute_;
    }
  }
  current_ = &node;
  return true;
}

void Rewriter::visit(Operators operators, Rule* rule) {
  for (Node* node = graph_.end_.next_; node != &graph_.end_; node = node->next_) {
    if (enter(*node) && is_among(operators, node->op_)) rule(*this, *node);
  }
  has_substitutes_ = false;
}

void Rewriter::visit_backwards(Operators operators, Rule* rule) {
  for (Node* node = graph_.end_.previous_; node != &graph_.end_; node = node->previous_) {
    if (enter(*node) && is_among(operators, node->op_)) rule(*this, *node);
  }
}

void Rewriter::visit_all(const std::function<void(Node&)>& rule) {
  for (Node* node = graph_.end_.next_; node != &graph_.end_; node = node->next_) {
    if (enter(*node)) rule(*node);
  }
  has_substitutes_ = false;
}

void Rewriter::release(Node& node) {
  if (--node.uses_ == 0) unneeded_.push_back(&node);
  while (!unneeded_.empty()) {
    Node* reader = unneeded_.back();
    unneeded_.pop_back();
    reader->is_dropped_ = true;
    for (Node* input : reader->inputs_) {
      if (--input->uses_ == 0) unneeded_.push_back(input);
    }
  }
}

CallRef Rewriter::bind(const Operator* op, Arguments args, Node::Inputs& inputs) {
  InlineVector<od_value, schema::max_args> boxed;
  for (const Node::Argument& arg : args) {
    boxed.push_back(arg.node != nullptr ? arg.node->boxed() : arg.value);
    if (arg.node != nullptr) inputs.push_back(arg.node);
  }
  return std::make_shared<const Call>(
      bind_call(*op, boxed, [](const Tensor& tensor) { return Value{tensor.layout()}; }));
}

Node* Rewriter::add(const Operator* op, Arguments args, DType dtype, Ints shape) {
  Node::Inputs inputs;
  CallRef call = bind(op, args, inputs);
  return insert(std::move(call), std::move(inputs), dtype, shape);
}

Node* Rewriter::add_joining(const Operator* op, std::span<Node* const> parts, int64_t axis,
                            Ints shape) {
  Node::Inputs inputs;
  std::vector<od_tensor*> tensors;
  for (Node* part : parts) {
    inputs.push_back(part);
    tensors.push_back(&part->tensor());
  }
  Node::Inputs none;
  CallRef call = bind(
      op, {od_box_tensors(tensors.data(), static_cast<uint32_t>(tensors.size())), od_box_int(axis)},
      none);
  return insert(std::move(call), std::move(inputs), parts[0]->dtype(), shape);
}

Node* Rewriter::insert(CallRef call, Node::Inputs inputs, DType dtype, Ints shape) {
  const TensorRef result = unrecorded_placeholder(Layout(dtype, shape));
  Node& node = graph_.add_call(std::move(call), std::move(inputs), {&result, 1}, current_->label_);
  node.position_ = current_->position_;
  node.is_dropped_ = true;
  Graph::insert(node, *current_);
  return &node;
}

Node* Rewriter::add_shaping(const Operator* op, Node* x, Ints shape) {
  return add(op, {x, od_box_ints(shape.data(), shape.count())}, x->dtype(), shape);
}

Node* Rewriter::add_view(const Node& constant, Ints shape, Ints strides) {
  const Tensor& tensor = *constant.stored();
  return &graph_.add_leaf(Node::Kind::constant,
                          make_ref<Tensor>(Layout(constant.dtype(), shape, strides.data()),
                                           tensor.storage(), tensor.offset()));
}

Node* Rewriter::add_number(double value) { return &graph_.add_number(od_box_float(value)); }

Node* Rewriter::add_integer(int64_t value) { return &graph_.add_number(od_box_int(value)); }

bool Rewriter::is_deferred(const Node& constant, const Operator* op) {
  return derivation_behind(constant, op) != nullptr;
}

Node::Arguments Rewriter::deferred_arguments(const Node& constant, const Operator* op) {
  const auto derivation = derivation_behind(constant, op);
  if (!derivation || constant.tensor().offset() != 0 ||
      !constant.layout().walks_like(derivation->layout))
    return {};
  derivations_.push_back(derivation);
  Node::Arguments args;
  for (const schema::Attribute& attribute : derivation->attributes)
    args.emplace_back(schema::box(attribute));
  for (const Derivation::Input& input : derivation->inputs) {
    const ConstantPart& part = input.part;
    args[input.arg] =
        part.storage ? &graph_.add_leaf(Node::Kind::constant,
                                        make_ref<Tensor>(input.layout, part.storage, part.offset))
                     : &graph_.add_number(input.number);
  }
  return args;
}

void Rewriter::redefine(const Operator* op, Arguments args) {
  Node::Inputs inputs;
  CallRef call = bind(op, args, inputs);
  const Node::Inputs replaced = current_->inputs_;
  Graph::set_call(*current_, std::move(call), std::move(inputs));
  for (Node* input : replaced) release(*input);
}

void Rewriter::label_as(const Node& other) {
  current_->label_ = other.label_;
  current_->position_ = other.position_;
}

void Rewriter::substitute(Node& same) {
  if (current_->is_output_) return;
  current_->substitute_ = &same;
  has_substitutes_ = true;
  same.is_dropped_ = false;
  same.uses_ += std::exchange(current_->uses_, 1);
  release(*current_);
}

}  // namespace opdock::core
