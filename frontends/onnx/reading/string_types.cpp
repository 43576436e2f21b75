#include "reading/string_types.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators/class_labels.hpp"
#include "reading/element_type.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {
namespace {
namespace string_inference {

/// What decides whether a node gives strings.
enum class Source : uint8_t { none, inputs, to, dtype, value };

/// An operator that only moves or compares its elements, and so works on codes as it is.
struct Rule {
  std::string_view type;
  Source source = Source::inputs;
  /// A bit for each input that may hold strings. Either all of those do, or none. The highest bit
  /// stands for all later inputs too.
  uint8_t takes = 0b1;
};

constexpr Rule rules[] = {
    {"ArrayFeatureExtractor"},
    {"BitCast", Source::to, 0},
    {"Cast", Source::to},
    {"CastLike", Source::inputs, 0b11},
    {"Compress"},
    {"Concat", Source::inputs, 0xff},
    {"ConcatFromSequence"},
    {"Constant", Source::value, 0},
    {"ConstantOfShape", Source::value, 0},
    {"Equal", Source::none, 0b11},
    {"Expand"},
    {"Flatten"},
    {"Gather"},
    {"GatherElements"},
    {"GatherND"},
    {"OptionalHasElement", Source::none},
    {"Reshape"},
    {"SequenceAt"},
    {"SequenceConstruct", Source::inputs, 0xff},
    {"SequenceEmpty", Source::dtype, 0},
    {"SequenceErase"},
    {"SequenceInsert", Source::inputs, 0b11},
    {"SequenceLength", Source::none},
    {"Shape", Source::none},
    {"Size", Source::none},
    {"Slice"},
    {"Split"},
    {"SplitToSequence"},
    {"Squeeze"},
    {"Tile"},
    {"Transpose"},
    {"Unsqueeze"},
    {"Where", Source::inputs, 0b110},
};
static_assert(std::ranges::is_sorted(rules, {}, &Rule::type));

Rule rule_of(const Translation& translation) {
  const auto* rule = std::ranges::lower_bound(rules, translation.type, {}, &Rule::type);
  if (rule != std::end(rules) && rule->type == translation.type && !translation.has_own_form)
    return *rule;
  return {.source = Source::none, .takes = 0};
}

bool takes_strings(const NodeProto& node, const Rule& rule, List<ValueType> inputs) {
  std::optional<bool> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool has_strings = inputs[i].has_strings;
    if ((rule.takes >> std::min<size_t>(i, 7) & 1) == 0) {
      if (has_strings) unsupported(fmt::format("a tensor of strings, as '{}' is,", node.inputs[i]));
    } else if (std::exchange(found, has_strings) == !has_strings) {
      reject("its inputs mix strings and numbers");
    }
  }
  return found.value_or(false);
}

bool stores_strings(const NodeProto& node) {
  return std::ranges::any_of(node.attributes, [](const auto& entry) {
    const auto* stored = std::get_if<StoredTensor>(&entry.second);
    return stored != nullptr && element_type_of(*stored) == string_element_type;
  });
}

}  // namespace string_inference
}  // namespace

bool infer_string_output(NodeProto& node, const Translation& translation, List<ValueType> inputs) {
  using namespace string_inference;
  const Attributes attributes(node);
  if (translation.gives_strings != nullptr) {
    node.reads_strings = inputs[0].has_strings;
    return translation.gives_strings(attributes, inputs[0]);
  }
  const Rule rule = rule_of(translation);
  node.reads_strings = takes_strings(node, rule, inputs);
  if (rule.source != Source::value && stores_strings(node)) unsupported("an attribute of strings");
  switch (rule.source) {
    case Source::inputs: return node.reads_strings;
    case Source::dtype: return attributes.integer("dtype", 0) == string_element_type;
    case Source::value: return !node.string_codes.empty() || stores_strings(node);
    case Source::to:
      if ((attributes.integer("to") == string_element_type) == node.reads_strings)
        return node.reads_strings;
      unsupported("a conversion between strings and numbers");
    case Source::none: break;
  }
  return translation.domain == classical_domain && translation.gives == ValueKind::tensor &&
         has_string_labels(attributes);
}

}  // namespace opdock::onnx
