#include "reading/narrow_types.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "error_context.hpp"
#include "reading/element_type.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {
namespace {
namespace narrow_inference {

/// Null stands for any type that is not narrow.
using Types = std::vector<const NarrowType*>;

/// Where the type of a node's first output comes from.
enum class Source : uint8_t { none, first_input, second_input, to, value, quantization };

/// An operator that takes or gives narrow types.
struct Rule {
  std::string_view type;
  Source source = Source::none;
  /// A bit for each input that may be narrow.
  unsigned takes = 0b1;
  /// The input that must have the type of the first, if it is given.
  size_t like_first = 0;
  bool takes_floats = true;
};

constexpr Rule rules[] = {
    {"BitCast", Source::to},
    {"Cast", Source::to},
    {"CastLike", Source::second_input, 0b11},
    {"Constant", Source::value, 0},
    {"ConstantOfShape", Source::value, 0},
    {"DequantizeLinear", Source::none, 0b111, 2},
    {"Dropout", Source::first_input},
    {"Flatten", Source::first_input},
    {"GatherBlockQuantized", Source::none, 0b1001, 3, false},
    {"Identity", Source::first_input},
    {"IsInf"},
    {"IsNaN"},
    {"MemcpyFromHost", Source::first_input},
    {"MemcpyToHost", Source::first_input},
    {"Optional", Source::first_input},
    {"OptionalGetElement", Source::first_input},
    {"OptionalHasElement"},
    {"Pad", Source::first_input, 0b101, 2},
    {"QuantizeLinear", Source::quantization, 0b110},
    {"Reshape", Source::first_input},
    {"Shape"},
    {"Size"},
    {"Squeeze", Source::first_input},
    {"TensorScatter", Source::first_input, 0b11, 1},
    {"Transpose", Source::first_input},
    {"Unsqueeze", Source::first_input},
};
static_assert(std::ranges::is_sorted(rules, {}, &Rule::type));

Rule rule_of(const Translation& translation) {
  const auto* rule = std::ranges::lower_bound(rules, translation.type, {}, &Rule::type);
  if (rule != std::end(rules) && rule->type == translation.type && !translation.has_own_form)
    return *rule;
  return {.takes = 0};
}

std::string_view described(const NarrowType* type) {
  return type != nullptr ? type->name() : "a wider type";
}

void require_same(std::string_view what, const NarrowType* first, const NarrowType* second) {
  if (first == second) return;
  throw Error(OD_INVALID_FILE, fmt::format("{} must have one type, but have {} and {}", what,
                                           described(first), described(second)));
}

void require_declared(const Declaration& declared, const NarrowType* found) {
  if (declared.element_type == 0 || narrow_type_of(declared.element_type) == found) return;
  throw Error(OD_INVALID_FILE,
              fmt::format("the model declares '{}' as {}, but it has {}", declared.name,
                          described(narrow_type_of(declared.element_type)), described(found)));
}

const NarrowType* type_of_tensor_attribute(const NodeProto& node) {
  for (const auto& [name, attribute] : node.attributes) {
    const auto* stored = std::get_if<StoredTensor>(&attribute);
    if (stored == nullptr) continue;
    if (const NarrowType* type = narrow_type_of(element_type_of(*stored))) return type;
  }
  return nullptr;
}

void check_inputs(const NodeProto& node, const Rule& rule) {
  for (size_t i = 0; i < node.narrow_inputs.size(); ++i) {
    const NarrowType* type = node.narrow_inputs[i];
    const bool is_taken = i < Instruction::flagged_inputs && (rule.takes >> i & 1) != 0;
    if (type == nullptr || (is_taken && (rule.takes_floats || !type->is_float()))) continue;
    throw Error(OD_UNSUPPORTED,
                fmt::format("{} is not supported for its input '{}'; convert that with Cast or "
                            "DequantizeLinear first",
                            type->name(), node.inputs[i]));
  }
  const size_t other = rule.like_first;
  if (other != 0 && other < node.inputs.size() && !node.inputs[other].empty())
    require_same(fmt::format("inputs 0 and {}", other), node.narrow_input(0),
                 node.narrow_input(other));
}

const NarrowType* first_output_of(const NodeProto& node, const Rule& rule) {
  const NarrowType* stored = type_of_tensor_attribute(node);
  if (stored != nullptr && rule.source != Source::value)
    unsupported(fmt::format("an attribute of {}", stored->name()));
  switch (rule.source) {
    case Source::none: return nullptr;
    case Source::first_input: return node.narrow_input(0);
    case Source::second_input: return node.narrow_input(1);
    case Source::to: return narrow_type_of(Attributes(node).integer("to"));
    case Source::value: return stored;
    case Source::quantization: break;
  }
  const int64_t stated = Attributes(node).integer("output_dtype", 0);
  if (stated == 0) return node.narrow_input(2);
  if (node.inputs.size() > 2 && !node.inputs[2].empty())
    require_same("output_dtype and the zero point", narrow_type_of(stated), node.narrow_input(2));
  return narrow_type_of(stated);
}

Types infer(Procedure& procedure, const Types& inputs);

/// A graph's inputs end as its node's do: with the states and sequences of a loop, and then the
/// captures.
Types infer_nested(Procedure& nested, const Types& of_node) {
  Types inputs(nested.declared_inputs.size());
  std::copy_n(of_node.rbegin(), std::min(inputs.size(), of_node.size()), inputs.rbegin());
  return infer(nested, inputs);
}

Types outputs_of_branches(const Instruction& instruction, const Types& inputs) {
  auto& branches = instruction.details->nested;
  Types first = infer_nested(*branches.at("then_branch"), inputs);
  const Types second = infer_nested(*branches.at("else_branch"), inputs);
  for (size_t i = 0; i < first.size(); ++i)
    require_same(fmt::format("the branches' outputs {}", i), first[i], second[i]);
  return first;
}

Types outputs_of_loop(const Instruction& instruction, const Types& inputs) {
  const NodeProto& node = instruction.node();
  Types outputs = infer_nested(*instruction.details->nested.at("body"), inputs);
  size_t first = node.opset < 9 ? 1 : 0;
  size_t end = node.inputs.size();
  if (node.type == "Loop") {
    outputs.erase(outputs.begin());  // The condition.
    first = 2;
  } else {
    end -= static_cast<size_t>(Attributes(node).integer("num_scan_inputs"));
  }
  for (size_t i = first; i < end; ++i) {
    require_same(fmt::format("'{}' and what the body makes of it", node.inputs[i]), inputs[i],
                 outputs[i - first]);
  }
  return outputs;
}

/// `inputs` include the captures. Any outputs after those that it gives are not narrow.
Types outputs_of(const Instruction& instruction, const Types& inputs) {
  NodeProto& node = instruction.details->node;
  const std::string_view type = instruction.translation->type;
  if (instruction.kind == Instruction::Kind::control_flow) {
    if (type == "If") return outputs_of_branches(instruction, inputs);
    if (type == "Loop" || type == "Scan") return outputs_of_loop(instruction, inputs);
  }
  const auto own = std::span(inputs).first(instruction.own_input_count);
  if (std::ranges::any_of(own, std::identity())) node.narrow_inputs.assign(own.begin(), own.end());
  const Rule rule = rule_of(*instruction.translation);
  check_inputs(node, rule);
  for (const auto& [name, nested] : instruction.details->nested) {
    for (const NarrowType* given : infer_nested(*nested, inputs)) {
      if (given != nullptr) unsupported(fmt::format("{} as an output of {}", given->name(), name));
    }
  }
  const NarrowType* first = first_output_of(node, rule);
  return first != nullptr ? Types{first} : Types();
}

/// Gives the types of the procedure's outputs.
Types infer(Procedure& procedure, const Types& inputs) {
  Types types = inputs;
  types.resize(procedure.value_count());
  for (const Procedure::Initializer& initializer : procedure.initializers) {
    types[initializer.value] = in_context("initializer '" + initializer.name + "'", [&] {
      return narrow_type_of(element_type_of(initializer.stored));
    });
    if (initializer.value < inputs.size())
      require_declared(procedure.declared_inputs[initializer.value], types[initializer.value]);
  }
  Types read;
  for (const Instruction& instruction : procedure.instructions) {
    read.clear();
    for (const ValueId value : instruction.inputs)
      read.push_back(value != no_value ? types[value] : nullptr);
    const Types made = in_node(instruction.label, [&] { return outputs_of(instruction, read); });
    for (size_t i = 0; i < std::min(made.size(), instruction.outputs.size()); ++i) {
      if (instruction.outputs[i] != no_value) types[instruction.outputs[i]] = made[i];
    }
  }
  Types outputs(procedure.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = types[procedure.outputs[i]];
    require_declared(procedure.declared_outputs[i], outputs[i]);
  }
  return outputs;
}

}  // namespace narrow_inference
}  // namespace

void infer_narrow_types(Procedure& procedure) {
  narrow_inference::Types inputs;
  for (const Declaration& input : procedure.declared_inputs)
    inputs.push_back(narrow_type_of(input.element_type));
  narrow_inference::infer(procedure, inputs);
}

}  // namespace opdock::onnx
