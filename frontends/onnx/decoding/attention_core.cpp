#include "decoding/attention_core.hpp"

#include "decoding/decoding_steps.hpp"

namespace opdock::onnx {
namespace {

using Step = ProcedureEditor::Step;

/// Exporters repeat and transpose heads with these.
bool only_moves(const Step& step) {
  return step.is_among(
      {"Cast", "Expand", "Identity", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

class CoreFinder {
 public:
  explicit CoreFinder(const ProcedureEditor& editor) : editor_(editor) {}

  std::optional<AttentionCore> find(ValueId past) {
    const std::optional<Step> reader = only_reader(past);
    if (!reader) return std::nullopt;
    const bool is_found =
        reader->is("Concat") ? follow_keys(*reader) : read_node_with_past(*reader, past);
    return is_found && core_.result != no_value ? std::optional(core_) : std::nullopt;
  }

 private:
  /// An Identity that only leads to an output does not count.
  std::optional<Step> only_reader(ValueId value) const {
    if (value == no_value) return std::nullopt;
    std::vector<Step> readers = editor_.readers_of_data(value);
    std::erase_if(readers, [&](const Step& step) {
      return step.is("IsNaN") ||
             (step.is("Identity") && editor_.readers_of_data(step.output()).empty());
    });
    return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
  }

  bool read_concat(const Step& step, AttentionCore::Cache& cache) const {
    if (!step.is("Concat") || step.inputs.size() != 2) return false;
    const int64_t axis = step.attributes().integer("axis");
    cache = {step.input(0), step.input(1), step.output()};
    return axis == 2 || axis == -2;
  }

  bool find_value_cache(ValueId value) {
    const Step* step = editor_.producer(value);
    for (; step != nullptr && only_moves(*step); step = editor_.producer(step->input(0))) {
      if (step->is("Cast") && !core_.result_type)
        core_.result_type = step->attributes().integer("to");
    }
    return step != nullptr && read_concat(*step, core_.values);
  }

  /// Whether `step` multiplies or divides `value`.
  bool take_factor(const Step& step, ValueId value) {
    if (!step.is("Mul") && !(step.is("Div") && step.input(0) == value)) return false;
    core_.factors.push_back({step.input(step.input(0) == value ? 1 : 0), step.is("Div")});
    return true;
  }

  bool take_mask(const Step& step, ValueId scores) {
    if (step.is("Add")) {
      core_.masks.push_back({step.input(step.input(0) == scores ? 1 : 0)});
    } else if (step.is("Where") && step.input(0) != scores) {
      core_.masks.push_back({step.input(0), step.input(2) == scores});
    } else {
      return false;
    }
    return true;
  }

  /// Goes from reader to reader while `passes(step, its input)`. Gives the first that does not
  /// pass, and sets `value` to its input.
  template <class Passes>
  std::optional<Step> follow(ValueId& value, const Passes& passes) const {
    std::optional<Step> step = only_reader(value);
    for (; step && passes(*step, value); step = only_reader(value)) value = step->output();
    return step;
  }

  bool follow_keys(const Step& concat) {
    if (!read_concat(concat, core_.keys)) return false;
    ValueId value = concat.output();
    const std::optional<Step> product = follow(value, [&](const Step& step, ValueId keys) {
      return (only_moves(step) && step.input(0) == keys) || take_factor(step, keys);
    });
    if (!product || product->input(1) != value) return false;
    if (product->is("Attention"))
      return read_node(*product, {3}) && find_value_cache(product->input(2));
    core_.query = product->input(0);
    core_.attributes["scale"] = 1.0F;
    return product->is("MatMul") && follow_scores(product->output());
  }

  bool follow_scores(ValueId value) {
    const std::optional<Step> softmax = follow(value, [&](const Step& step, ValueId scores) {
      // Max holds hidden scores at the lowest finite number.
      return step.is_among({"Cast", "Identity", "Max", "Reshape"}) || take_factor(step, scores) ||
             take_mask(step, scores);
    });
    if (!softmax || !softmax->is("Softmax")) return false;
    value = softmax->output();
    const std::optional<Step> product = follow(value, [&](const Step& step, ValueId /*weights*/) {
      const Step* condition = editor_.producer(step.input(0));
      return step.is_among({"Cast", "Dropout", "Identity", "Reshape"}) ||
             (step.is("Where") && condition != nullptr && condition->is("IsNaN"));
    });
    if (!product || !product->is("MatMul") || product->input(0) != value) return false;
    core_.result = product->output();
    return find_value_cache(product->input(1));
  }

  /// An Attention or a MultiHeadAttention.
  bool read_node(const Step& node, List<size_t> mask_inputs) {
    const Attributes attributes = node.attributes();
    core_.query = node.input(0);
    core_.result = node.output();
    for (const size_t input : mask_inputs) {
      if (node.input(input) != no_value) core_.masks.push_back({node.input(input)});
    }
    for (const char* name : {"scale", "softcap"}) {
      if (attributes.has(name)) core_.attributes[name] = attributes.real(name);
    }
    for (const char* name : {"q_num_heads", "num_heads"}) {
      if (attributes.has(name)) core_.attributes["heads"] = attributes.integer(name);
    }
    // A probe of a few tokens would not meet the end of a window.
    return attributes.integer("left_window_size", -1) < 0 && node.output(3) == no_value;
  }

  bool read_node_with_past(const Step& node, ValueId past) {
    const bool is_standard = node.is("Attention");
    if (!is_standard && !node.is_of_microsoft("MultiHeadAttention")) return false;
    const size_t first = is_standard ? 4 : 6;
    core_.keys = {node.input(first), node.input(1), node.output(1)};
    core_.values = {node.input(first + 1), node.input(2), node.output(2)};
    return core_.keys.past == past && core_.keys.fresh != no_value &&
           core_.values.fresh != no_value && node.input(first + 2) == no_value &&
           (is_standard ? read_node(node, {3})
                        : node.input(3) == no_value && read_node(node, {4, 5}));
  }

  const ProcedureEditor& editor_;
  AttentionCore core_;
};

}  // namespace

ValueId AttentionCore::attend(ProcedureEditor& editor, ValueId key_cache, ValueId value_cache,
                              ValueId length) const {
  ValueId scaled = query;
  for (const Factor& factor : factors)
    scaled = editor.add(factor.divides ? "Div" : "Mul", {scaled, factor.value});
  const ValueId attended = editor.add(decoding_steps::attend_to_cache,
                                      {scaled, key_cache, value_cache, length}, attributes);
  return result_type ? editor.add("Cast", {attended}, {{"to", *result_type}}) : attended;
}

std::optional<AttentionCore> find_attention_core(const ProcedureEditor& editor, ValueId past) {
  return CoreFinder(editor).find(past);
}

}  // namespace opdock::onnx
