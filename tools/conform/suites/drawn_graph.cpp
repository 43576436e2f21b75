#include "conform/suites/drawn_graph.hpp"

#include "conform/worker/case.hpp"

namespace opdock::conform {
namespace {

/// bf16 holds every integer up to 256.
constexpr double largest_exact_value = 200;

enum class CallForm : uint8_t { unary, binary, comparison, choice, cast, reduction, product, view };

struct ExactOperator {
  const char* name;
  CallForm form;
};

constexpr std::array<ExactOperator, 17> exact_operators{{
    {"neg", CallForm::unary},
    {"abs", CallForm::unary},
    {"relu", CallForm::unary},
    {"add", CallForm::binary},
    {"sub", CallForm::binary},
    {"mul", CallForm::binary},
    {"maximum", CallForm::binary},
    {"minimum", CallForm::binary},
    {"less", CallForm::comparison},
    {"equal", CallForm::comparison},
    {"where", CallForm::choice},
    {"cast", CallForm::cast},
    {"sum", CallForm::reduction},
    {"max", CallForm::reduction},
    {"matmul", CallForm::product},
    {"transpose", CallForm::view},
    {"slice", CallForm::view},
}};

std::vector<double> numbers_in(const Tensor& tensor, Device reference) {
  return call("cast", {tensor.to(reference), DType::f64}).values<double>();
}

Tensor apply(const std::string& op, const std::vector<Tensor>& operands,
             const std::vector<Value>& attributes) {
  std::vector<Value> args(operands.begin(), operands.end());
  args.insert(args.end(), attributes.begin(), attributes.end());
  return call(op, args);
}

}  // namespace

DrawnGraph::DrawnGraph(const Subject& subject, GraphStyle style, int64_t call_count, Random& random)
    : subject_(subject), style_(style), random_(random) {
  for (const DType dtype :
       {DType::f32, DType::f16, DType::bf16, DType::f64, DType::i16, DType::i32, DType::i64}) {
    if (std::ranges::any_of(exact_operators, [&](const ExactOperator& op) {
          return subject.can_claim(op.name, dtype);
        }))
      dtypes_.push_back(dtype);
  }
  if (dtypes_.empty()) throw Skip("the plugin claims no operator whose results are exact");
  dtype_ = random.one_in(2) ? dtypes_[0] : random.pick(dtypes_);
  shape_.resize(static_cast<size_t>(random.between(style.layouts ? 2 : 1, 4)));
  for (int64_t& extent : shape_) extent = random.pick(std::array{1, 2, 3, 3, 4, 5});
  // Over a tile or a few, with a tail.
  if (random.one_in(4)) shape_[random.below(shape_.size())] = random.between(17, 70);
  if (style.is_large) shape_ = {3, random.between(90, 110), random.between(90, 130)};

  size_t last = add_leaf(true);
  for (int64_t tries = 0, calls = 0; calls < call_count && tries < 20 * call_count; ++tries) {
    const size_t before = nodes_.size();
    Node node = draw_call(last);
    if (node.op.empty() || !evaluate(node)) {
      nodes_.resize(before);
      continue;
    }
    node.is_output = style.more_outputs && random.one_in(3);
    last = nodes_.size();
    nodes_.push_back(std::move(node));
    ++calls;
  }
  nodes_[last].is_output = true;
}

size_t DrawnGraph::add_leaf(bool is_first) {
  Shape shape = shape_;
  if (style_.broadcasts && !is_first) {
    for (int64_t& extent : shape) extent = random_.one_in(3) ? 1 : extent;
    if (random_.one_in(2))
      shape.erase(shape.begin(), shape.begin() + random_.below(shape.size()) + 1);
  }
  Node view{.op = random_.one_in(2) ? "transpose" : "slice", .operands = {nodes_.size()}};
  const bool is_viewed = style_.layouts && shape.size() >= 2 && !random_.one_in(3);
  if (is_viewed && view.op == "transpose") {
    const int64_t axis = random_.below(shape.size() - 1);
    std::swap(shape[axis], shape.back());
    view.attributes = {axis, -1};
  } else if (is_viewed) {
    const int64_t step = random_.between(1, 2);
    shape.back() = shape.back() * step + 1;
    view.attributes = {-1, 1, shape.back(), step};
  }
  Node leaf{.is_constant = style_.constants && !is_first && !random_.one_in(3)};
  const DType dtype = style_.dtypes && random_.one_in(4) ? random_.pick(dtypes_) : dtype_;
  for (Tensor& values : leaf.values) {
    std::vector<double> numbers(static_cast<size_t>(element_count(shape)));
    for (double& number : numbers) number = static_cast<double>(random_.between(-3, 3));
    values = call("cast", {tensor(numbers, shape, subject_.reference), dtype});
  }
  nodes_.push_back(std::move(leaf));
  if (is_viewed && evaluate(view)) nodes_.push_back(std::move(view));
  return nodes_.size() - 1;
}

size_t DrawnGraph::pick_operand() {
  return style_.diamonds && !random_.one_in(3) ? random_.below(nodes_.size()) : add_leaf(false);
}

DrawnGraph::Node DrawnGraph::draw_call(size_t last) {
  const ExactOperator op = random_.pick(exact_operators);
  const bool is_allowed = op.form <= CallForm::binary ||
                          (op.form <= CallForm::cast ? style_.dtypes : style_.any_operator);
  if (!is_allowed ||
      (!subject_.can_claim(op.name, dtype_) && !(style_.any_operator && random_.one_in(3))))
    return {};
  Node node{.op = op.name, .operands = {last}};
  const int64_t axis = -random_.between(1, 2);
  switch (op.form) {
    case CallForm::unary: break;
    case CallForm::choice:
      node.operands.push_back(pick_operand());
      node.operands.push_back(pick_operand());
      break;
    case CallForm::binary:
    case CallForm::comparison:
    case CallForm::product:
      node.operands.push_back(pick_operand());
      if (random_.one_in(2)) std::swap(node.operands[0], node.operands[1]);
      break;
    case CallForm::cast: node.attributes = {random_.pick(dtypes_)}; break;
    case CallForm::reduction: node.attributes = {std::vector{axis}, true}; break;
    case CallForm::view:
      node.attributes = node.op == "slice" ? std::vector<Value>{axis, -1} : std::vector<Value>{};
      break;
  }
  return node;
}

bool DrawnGraph::evaluate(Node& node) const {
  for (size_t set = 0; set < set_count; ++set) {
    std::vector<Tensor> operands;
    operands.reserve(node.operands.size());
    for (const size_t operand : node.operands) operands.push_back(nodes_[operand].values[set]);
    try {
      node.values[set] = apply(node.op, operands, node.attributes);
    } catch (const Error& error) {
      if (error.code() != OD_INVALID_ARGUMENT) throw;
      return false;
    }
    if (call("max", {call("abs", {call("cast", {node.values[set], DType::f64})})}).item<double>() >
        largest_exact_value)
      return false;
  }
  return true;
}

void DrawnGraph::swap_operands() {
  const std::vector<Node> before = nodes_;
  // The last, so that the region's inputs keep their order where that can be.
  auto node = std::find_if(nodes_.rbegin(), nodes_.rend(), [](const Node& each) {
                return each.op == "sub";
              }).base();
  if (node-- == nodes_.begin()) return;
  std::swap(node->operands[0], node->operands[1]);
  if (!std::all_of(node, nodes_.end(),
                   [&](Node& each) { return each.op.empty() || evaluate(each); }))
    nodes_ = before;
}

Plan DrawnGraph::prepare(size_t set, uint32_t threads) const {
  Recorder recorder;
  std::vector<Tensor> tensors;
  std::vector<Tensor> outputs;
  tensors.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const Tensor& values = node.values[set];
    std::vector<Tensor> operands;
    operands.reserve(node.operands.size());
    for (const size_t operand : node.operands) operands.push_back(tensors[operand]);
    recorder.label(fmt::format("t{}", tensors.size()));
    tensors.push_back(!node.op.empty()   ? apply(node.op, operands, node.attributes)
                      : node.is_constant ? values
                                         : recorder.input("", values.shape(), values.dtype()));
    if (node.is_output) outputs.push_back(tensors.back());
  }
  return recorder.prepare(outputs, {subject_.device, threads, Fallback::allow});
}

void DrawnGraph::check(const Plan& plan, size_t set) const {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const Node& node : nodes_) {
    const Tensor& values = node.values[set];
    if (node.op.empty() && !node.is_constant)
      inputs.push_back(call("copy", {values}).to(subject_.device));
    // No result is this large, so an element that is not written shows. But any bool could be one.
    if (node.is_output)
      outputs.push_back(full(values.shape(), values.dtype() == DType::boolean ? 1 : 240,
                             values.dtype(), subject_.device));
  }
  plan.run(inputs, outputs);
  auto input = inputs.begin();
  auto output = outputs.begin();
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    const auto compare = [&](const Tensor& tensor, const char* role) {
      const std::vector<double> expected = numbers_in(node.values[set], subject_.reference);
      const std::vector<double> actual = numbers_in(tensor, subject_.reference);
      const auto [wanted, found] = std::ranges::mismatch(expected, actual);
      if (wanted != expected.end()) {
        fail("after the run, element {} of the {} t{} is {}, but should be {}",
             wanted - expected.begin(), role, i, *found, *wanted);
      }
    };
    if (node.op.empty() && !node.is_constant) compare(*input++, "input");
    if (node.is_output) compare(*output++, "output");
  }
}

std::vector<std::string> DrawnGraph::describe() const {
  std::vector<std::string> lines;
  lines.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    std::string source = !node.op.empty() ? node.op : node.is_constant ? "constant" : "input";
    for (const size_t operand : node.operands) source += fmt::format(" t{}", operand);
    for (const Value& attribute : node.attributes) {
      const od_value boxed = attribute.boxed();
      if (boxed.kind == OD_VALUE_INT) source += fmt::format(" {}", boxed.as.integer);
      if (boxed.kind == OD_VALUE_INTS) source += " " + to_string({boxed.as.ints, boxed.count});
    }
    lines.push_back(fmt::format("t{}: {}{} = {}{}", lines.size(), name_of(node.values[0].dtype()),
                                to_string(node.values[0].shape()), source,
                                node.is_output ? ", an output" : ""));
  }
  return lines;
}

}  // namespace opdock::conform
