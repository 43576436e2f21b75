#include "lowering/graph_lowering.hpp"

namespace opdock::core {

GraphLowering::GraphLowering(const Graph& its_graph, Lowering& its_lowering,
                             uint64_t input_alignment)
    : graph(its_graph), lowering(its_lowering), values_(graph.size()) {
  const auto add_given = [&](const Node& node) {
    values_[node.id()] = lowering.add_given(
        node.layout(), std::max<uint64_t>(input_alignment, size_of(node.dtype())));
  };
  for (const Graph::Input& input : graph.inputs) add_given(*input.node);
  for (const Graph::State& state : graph.states) add_given(*state.before);
}

void GraphLowering::find_tables(std::span<Node* const> calls) {
  constexpr uint64_t least_bytes = uint64_t{1} << 20;
  const auto reads_in_place = [](const od_kernel& kernel) {
    return (kernel.flags & OD_KERNEL_UNALIGNED) != 0;
  };
  for (const Node* call : calls) {
    const Tensor* first = call->inputs().empty() ? nullptr : call->inputs()[0]->stored();
    if (first != nullptr && first->storage()->bytes() >= least_bytes &&
        std::ranges::any_of(lowering.device().kernels(call->op()->name), reads_in_place))
      tables_.push_back(first->storage().get());
  }
}

void GraphLowering::lower_calls(const Partition* regions) {
  const std::vector<Node*> calls = graph.calls();
  find_tables(calls);
  if (regions != nullptr) {
    lowering.reserve(regions->call_count);
    return lower_with_regions(*this, *regions);
  }
  lowering.reserve(calls.size());
  for (const Node* call : calls) lower_call(*call);
}

const Value& GraphLowering::value_of(const Node& node) {
  Value& value = values_[node.id()];
  if (value.is_free()) {
    value = lowering.add_constant(node.tensor());
    if (std::ranges::count(tables_, node.tensor().storage().get()) != 0)
      value.flags |= OD_OPERAND_TABLE;
  }
  return value;
}

const Value& GraphLowering::value_of_number(const Node& number, const Node& reader) {
  Value& value = values_[number.id()];
  if (value.is_free()) {
    value = in_context(reader.label(), [&] {
      return lowering.add_number(number.number(), number.layout(), *reader.op());
    });
  }
  return value;
}

void GraphLowering::set_value(const Node& node, const Value& value) {
  values_[node.id()] = value.viewed_as(value.layout.with_units_as_in(node.shape()));
}

void GraphLowering::lower_call(const Node& node) {
  lowering.set_label(node.label());
  Values results = in_context(node.label(), [&] {
    Call call = node.call();
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Node& input = *node.inputs()[i];
      if (input.is_number()) {
        call.inputs[i].number = input.number();
      } else {
        call.inputs[i].value = value_of(input);
      }
    }
    return lowering.lower(std::move(call));
  });
  for (size_t i = 0; i < results.size(); ++i) values_[node.id() + i] = std::move(results[i]);
}

void GraphLowering::lower_piece(const Node& piece, uint32_t first_result) {
  Call call = piece.call();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Node& input = *piece.inputs()[i];
    const Value& real = input.is_number() ? value_of_number(input, piece) : value_of(input);
    const Layout window = call.inputs[i].value.layout;
    call.inputs[i].value = real.viewed_as(
        real.layout.with_units_as_in(window.unbroadcast().shape()).broadcast_to(window.shape()));
  }
  lowering.set_label(piece.label());
  const Values results = in_context(piece.label(), [&] { return lowering.lower(std::move(call)); });
  for (uint32_t i = 0; i < results.size(); ++i) set_value(graph.node(first_result + i), results[i]);
}

}  // namespace opdock::core
