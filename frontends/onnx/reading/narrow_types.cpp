#include "reading/narrow_types.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "reading/element_type.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {
namespace {
namespace narrow_inference {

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
    {"IsInf"},
    {"IsNaN"},
    {"MemcpyFromHost", Source::first_input},
    {"MemcpyToHost", Source::first_input},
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

void require_same(std::string_view what, const NarrowType* first, const NarrowType* second) {
  if (first == second) return;
  throw Error(OD_INVALID_FILE, fmt::format("{} must have one type, but have {} and {}", what,
                                           narrow_name_of(first), narrow_name_of(second)));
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
    const bool is_taken = i < std::numeric_limits<unsigned>::digits && (rule.takes >> i & 1) != 0;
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

}  // namespace narrow_inference
}  // namespace

std::string_view narrow_name_of(const NarrowType* type) {
  return type != nullptr ? type->name() : "a wider type";
}

const NarrowType* infer_narrow_output(NodeProto& node, const Translation& translation,
                                      List<ValueType> inputs) {
  using namespace narrow_inference;
  if (std::ranges::any_of(inputs, &ValueType::narrow))
    std::ranges::transform(inputs, std::back_inserter(node.narrow_inputs), &ValueType::narrow);
  const Rule rule = rule_of(translation);
  check_inputs(node, rule);
  return first_output_of(node, rule);
}

}  // namespace opdock::onnx
