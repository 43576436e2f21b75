#include "reading/procedure.hpp"

#include <fmt/core.h>

#include <bit>
#include <random>

#include "error_context.hpp"
#include "reading/name_resolution.hpp"
#include "reading/string_table.hpp"
#include "reading/support.hpp"

namespace opdock::onnx {
namespace {

/// No operator has more outputs.
constexpr size_t most_dynamic_results = 8;

int64_t seed_of(const Attributes& attributes) {
  if (attributes.has("seed")) return std::bit_cast<uint32_t>(attributes.real("seed"));
  std::random_device source;
  return std::uniform_int_distribution<int64_t>()(source);
}

/// The instruction that has to come before `next`. Its outputs are new values, which become the
/// last inputs of `next`.
Instruction split_off(Instruction& next, Procedure& procedure) {
  const bool is_key = next.translation->takes_random_key;
  Instruction first{.has_attributes = next.has_attributes,
                    .translation = next.translation,
                    .label = next.label,
                    .details = std::make_unique<InstructionDetails>()};
  first.details->node = next.node();
  if (is_key) {
    first.kind = Instruction::Kind::random_key;
    first.details->seed = in_node(next.label, [&] { return seed_of(Attributes(next.node())); });
  } else {
    first.kind = Instruction::Kind::data_dependent_shape;
    first.own_input_count = next.own_input_count;
    first.known_inputs = next.known_inputs;
    first.inputs = next.inputs;
    first.details->prepared = next.details->prepared;
  }
  const size_t added = is_key ? 1 : most_dynamic_results;
  std::vector<ValueId> inputs = next.inputs.to_vector();
  for (size_t i = 0; i < added; ++i) {
    inputs.push_back(static_cast<ValueId>(procedure.value_count()));
    procedure.constants.emplace_back();
  }
  next.inputs = procedure.keep<ValueId>(inputs);
  first.outputs = next.inputs.last(added);
  return first;
}

void add_label_note(Instruction& instruction, Procedure& procedure) {
  std::string label = instruction.label;
  label += in_node(instruction.label, [&] {
    return instruction.translation->label_note(Attributes(instruction.node()));
  });
  instruction.label = procedure.keep<char>({label.c_str(), label.size() + 1}).data();
}

void make_nested_procedures(Instruction& instruction, Support& support, StringTable& strings) {
  using enum Procedure::Role;
  for (const auto& [name, attribute] : instruction.node().attributes) {
    const auto* graph = std::get_if<GraphAttribute>(&attribute);
    if (graph == nullptr) continue;
    auto nested = in_context(fmt::format("node {}: {}", instruction.label, name), [&] {
      return std::make_unique<Procedure>(make_procedure(**graph, support, strings));
    });
    nested->role = instruction.translation->run_loop != nullptr ? loop_body : branch;
    nested->capture_count = instruction.node().captures.size();
    instruction.details->nested[name] = std::move(nested);
  }
}

}  // namespace

uint16_t known_inputs_of(const Instruction& instruction) {
  uint16_t bits = 0;
  for (size_t i = 0; i < std::min<size_t>(instruction.own_input_count, Instruction::flagged_inputs);
       ++i) {
    const Use use = instruction.translation->use_of(i);
    if (instruction.inputs[i] != no_value && (use == Use::known || use == Use::optional_known))
      bits |= static_cast<uint16_t>(1U << i);
  }
  return bits;
}

Results Instruction::translate(List<const NodeValue*> values, Device host) const {
  if (kind == Kind::translate)
    return in_node(label, [&] { return translation->translate(call(values, host)); });
  Results results =
      in_node(label, [&] { return translation->data_dependent_shape(call(values, host)); });
  results.resize(most_dynamic_results);
  return results;
}

NodeValue Instruction::evaluate(List<const NodeValue*> values, Device host) const {
  NodeValue result = in_node(label, [&] { return translation->on_containers(call(values, host)); });
  result.read_if_small();
  return result;
}

// Anything larger than a list of extents is data, which the device should work on.
bool Procedure::builds_in(ValueId input, const Tensor& tensor) const {
  return shape_uses[input] == ShapeUse::direct ||
         (shape_uses[input] != ShapeUse::none && !is_float(tensor.dtype()) && tensor.rank() <= 1 &&
          tensor.element_count() <= HostInts::capacity);
}

Procedure make_procedure(const GraphProto& graph, Support& support, StringTable& strings) {
  Procedure procedure{.declared_inputs = graph.inputs, .declared_outputs = graph.outputs};
  resolve_names(graph, procedure);
  std::vector<Instruction> resolved = std::exchange(procedure.instructions, {});
  procedure.instructions.reserve(resolved.size());
  for (Instruction& instruction : resolved) {
    strings.encode_attributes(instruction.details->node);
    if (!support.choose_translation(instruction)) continue;
    const Translation& translation = *instruction.translation;
    instruction.known_inputs = known_inputs_of(instruction);
    instruction.host_op = find_host_op(instruction.node());
    if (translation.select_branch != nullptr || translation.run_loop != nullptr)
      instruction.kind = Instruction::Kind::control_flow;
    if (translation.on_containers != nullptr && translation.translate == nullptr)
      instruction.kind = Instruction::Kind::on_containers;
    if (translation.label_note != nullptr) add_label_note(instruction, procedure);
    if (translation.data_dependent_shape != nullptr || translation.takes_random_key)
      procedure.instructions.push_back(split_off(instruction, procedure));
    make_nested_procedures(instruction, support, strings);
    procedure.instructions.push_back(std::move(instruction));
  }
  return procedure;
}

}  // namespace opdock::onnx
