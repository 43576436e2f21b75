#include "reading/type_inference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "error_context.hpp"
#include "operators/class_labels.hpp"
#include "reading/element_type.hpp"
#include "reading/narrow_types.hpp"
#include "reading/string_types.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {
namespace {
namespace type_inference {

using Types = std::vector<ValueType>;

std::string_view described(ValueKind kind) {
  constexpr std::string_view names[] = {"a tensor", "a sequence", "a map", "a sequence of maps"};
  return names[static_cast<size_t>(kind)];
}

/// Says how the two differ; empty if only in being optional.
std::optional<std::pair<std::string_view, std::string_view>> difference(const ValueType& a,
                                                                        const ValueType& b) {
  const auto elements = [](bool are_strings) { return are_strings ? "strings" : "numbers"; };
  const auto keys = [](bool are_strings) { return are_strings ? "string keys" : "integer keys"; };
  if (a.kind != b.kind) return {{described(a.kind), described(b.kind)}};
  if (a.has_strings != b.has_strings) return {{elements(a.has_strings), elements(b.has_strings)}};
  if (a.narrow != b.narrow) return {{narrow_name_of(a.narrow), narrow_name_of(b.narrow)}};
  if (a.has_string_keys != b.has_string_keys)
    return {{keys(a.has_string_keys), keys(b.has_string_keys)}};
  if (a.keys && b.keys && *a.keys != *b.keys) return {{"some keys", "others"}};
  return {};
}

/// The type of a value that is one of two.
ValueType either(std::string_view what, ValueType first, const ValueType& second) {
  if (const auto sides = difference(first, second)) {
    throw Error(OD_INVALID_FILE, fmt::format("{} must have one type, but have {} and {}", what,
                                             sides->first, sides->second));
  }
  first.is_optional |= second.is_optional;
  if (!first.keys) first.keys = second.keys;
  return first;
}

void require_declared(const Declaration& declared, const ValueType& found) {
  if (declared.element_type == 0) return;
  if (const auto sides = difference(declared.type, found)) {
    throw Error(OD_INVALID_FILE, fmt::format("the model declares '{}' as {}, but it has {}",
                                             declared.name, sides->first, sides->second));
  }
}

void require_kind(std::string_view name, const ValueType& type, ValueKind kind) {
  if (type.kind == kind) return;
  throw Error(
      type.kind == ValueKind::map_rows ? OD_UNSUPPORTED : OD_INVALID_FILE,
      fmt::format("'{}' must be {}, but is {}", name, described(kind), described(type.kind)));
}

Types infer(Procedure& procedure, const Types& inputs);

/// A graph's inputs end as its node's do: with what a loop carries or scans, and then the captures.
Types infer_nested(const Instruction& instruction, const std::string& name, const Types& of_node) {
  Procedure& nested = *instruction.details->nested.at(name);
  Types inputs(nested.declared_inputs.size());
  std::copy_n(of_node.rbegin(), std::min(inputs.size(), of_node.size()), inputs.rbegin());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].is_optional |= nested.declared_inputs[i].type.is_optional;
  return infer(nested, inputs);
}

Types outputs_of_branches(const Instruction& instruction, const Types& inputs) {
  require_kind(instruction.node().inputs[0], inputs[0], ValueKind::tensor);
  Types outputs = infer_nested(instruction, "then_branch", inputs);
  const Types others = infer_nested(instruction, "else_branch", inputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = either(fmt::format("the branches' outputs {}", i), outputs[i], others[i]);
  return outputs;
}

Types outputs_of_loop(const Instruction& instruction, const Types& inputs) {
  const NodeProto& node = instruction.node();
  const bool is_scan = node.type == "Scan";
  Types outputs = infer_nested(instruction, "body", inputs);
  size_t first = node.opset < 9 ? 1 : 0;
  size_t end = node.inputs.size();
  if (is_scan) {
    end -= static_cast<size_t>(Attributes(node).integer("num_scan_inputs"));
  } else {
    outputs.erase(outputs.begin());  // The condition.
    first = 2;
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (is_scan || i < first) require_kind(node.inputs[i], inputs[i], ValueKind::tensor);
    if (i < first && inputs[i].has_strings) reject(fmt::format("input {} must be a number", i));
  }
  for (size_t i = first; i < end; ++i) {
    outputs[i - first] = either(fmt::format("'{}' and what the body makes of it", node.inputs[i]),
                                inputs[i], outputs[i - first]);
  }
  for (size_t i = std::max(end, first) - first; i < outputs.size(); ++i)
    require_kind("a scan output", outputs[i], ValueKind::tensor);
  return outputs;
}

Types outputs_of_sequence_map(const Instruction& instruction, Types inputs) {
  const NodeProto& node = instruction.node();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i != 0 && inputs[i].kind == ValueKind::tensor) continue;
    require_kind(node.inputs[i], inputs[i], ValueKind::sequence);
    inputs[i].kind = ValueKind::tensor;
  }
  Types outputs = infer_nested(instruction, "body", inputs);
  for (ValueType& output : outputs) {
    require_kind("an output of the body", output, ValueKind::tensor);
    output.kind = ValueKind::sequence;
  }
  return outputs;
}

void check_kinds(const Instruction& instruction, List<ValueType> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Use use = instruction.translation->use_of(i);
    if (use == Use::any_kind || use == Use::optional_any_kind) continue;
    using enum ValueKind;
    require_kind(instruction.node().inputs[i], inputs[i],
                 use == Use::sequence ? sequence : (use == Use::map ? map : tensor));
  }
}

/// For a node that gives its input as it is, or an optional of it.
ValueType forwarded(Instruction& instruction, List<ValueType> inputs) {
  const NodeProto& node = instruction.node();
  const auto* stated = std::get_if<ValueType>(Attributes(node).find("type"));
  const bool has_input = !inputs.empty() && !node.inputs[0].empty();
  ValueType type = has_input ? inputs[0] : (stated != nullptr ? *stated : ValueType());
  if (type.kind != ValueKind::tensor || type.is_optional)
    instruction.kind = Instruction::Kind::on_containers;
  if (node.type != "Identity") type.is_optional = node.type == "Optional";
  return type;
}

/// `inputs` include the captures.
Types outputs_of(Instruction& instruction, const Types& inputs) {
  NodeProto& node = instruction.details->node;
  const Translation& translation = *instruction.translation;
  if (instruction.kind == Instruction::Kind::control_flow) {
    if (translation.type == "If") return outputs_of_branches(instruction, inputs);
    if (translation.type == "SequenceMap") return outputs_of_sequence_map(instruction, inputs);
    return outputs_of_loop(instruction, inputs);
  }
  const List<ValueType> own = List<ValueType>(inputs).first(instruction.own_input_count);
  if (translation.forwards_input) return {forwarded(instruction, own)};
  check_kinds(instruction, own);
  Types outputs(instruction.outputs.size());
  if (outputs.empty()) return outputs;
  ValueType& first = outputs[0];
  first.kind = translation.gives;
  first.narrow = infer_narrow_output(node, translation, own);
  first.has_strings = infer_string_output(node, translation, own);
  if (translation.type == "Split") outputs.assign(outputs.size(), ValueType(first));
  if (translation.gives == ValueKind::map_rows) {
    first.has_string_keys = has_string_labels(Attributes(node));
    first.keys = std::make_shared<std::vector<int64_t>>(class_label_codes(Attributes(node)));
  }
  return outputs;
}

/// Gives the types of the procedure's outputs.
Types infer(Procedure& procedure, const Types& inputs) {
  Types types = inputs;
  types.resize(procedure.value_count());
  for (const Procedure::Initializer& initializer : procedure.initializers) {
    const int64_t element_type = in_context("initializer '" + initializer.name + "'",
                                            [&] { return element_type_of(initializer.stored); });
    types[initializer.value] = {.has_strings = element_type == string_element_type,
                                .narrow = narrow_type_of(element_type)};
    if (initializer.value < inputs.size())
      require_declared(procedure.declared_inputs[initializer.value], types[initializer.value]);
  }
  Types read;
  for (Instruction& instruction : procedure.instructions) {
    read.clear();
    for (const ValueId value : instruction.inputs)
      read.push_back(value != no_value ? types[value] : ValueType());
    const Types made = in_node(instruction.label, [&] { return outputs_of(instruction, read); });
    for (size_t i = 0; i < std::min(made.size(), instruction.outputs.size()); ++i) {
      if (instruction.outputs[i] != no_value) types[instruction.outputs[i]] = made[i];
    }
  }
  Types outputs(procedure.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Declaration& declared = procedure.declared_outputs[i];
    outputs[i] = types[procedure.outputs[i]];
    require_declared(declared, outputs[i]);
    if (declared.element_type != 0) outputs[i].is_optional = declared.type.is_optional;
    declared.type = outputs[i];
  }
  return outputs;
}

void require_supported(std::string_view role, const Declaration& port, std::string_view lack) {
  if (lack.empty()) return;
  throw Error(OD_UNSUPPORTED, fmt::format("{} '{}': {} is not supported", role, port.name, lack));
}

}  // namespace type_inference
}  // namespace

void infer_value_types(Procedure& procedure) {
  using namespace type_inference;
  Types inputs;
  for (const Declaration& input : procedure.declared_inputs) {
    const bool has_rows = input.type.kind == ValueKind::map_rows;
    require_supported("input", input, has_rows ? "a sequence of maps" : input.unsupported_type);
    inputs.push_back(input.type);
  }
  for (const Declaration& output : procedure.declared_outputs)
    require_supported("output", output, output.unsupported_type);
  infer(procedure, inputs);
}

}  // namespace opdock::onnx
