#include "program.hpp"

#include <algorithm>

#include "error_context.hpp"
#include "support.hpp"

namespace opdock::onnx {
namespace {

bool any_marked(const std::vector<ValueId>& values, const std::vector<bool>& marks) {
  return std::any_of(values.begin(), values.end(),
                     [&](ValueId value) { return value != no_value && marks[value]; });
}

void mark(const std::vector<ValueId>& values, std::vector<bool>& marks) {
  for (const ValueId value : values) {
    if (value != no_value) marks[value] = true;
  }
}

}  // namespace

Program::Program(const Graph& graph, TensorLoader& loader, Device host)
    : host_(host),
      flow_(resolve_dataflow(graph)),
      translations_(choose_translations(flow_.steps, graph.opset)),
      constants_(flow_.value_count),
      decides_shapes_(flow_.value_count) {
  load_tensors(loader);
  fold(graph.inputs.size());
  find_shape_deciders();
}

void Program::load_tensors(TensorLoader& loader) {
  for (const Initializer& initializer : flow_.initializers) {
    constants_[initializer.value] = in_context("initializer '" + initializer.name + "'",
                                               [&] { return loader.load(initializer.stored); });
  }
  flow_.initializers.clear();  // They point into a mapping that only the tensors keep alive.
  for (Step& step : flow_.steps) {
    for (auto& entry : step.node.attributes) {
      if (const auto* stored = std::get_if<StoredTensor>(&entry.second)) {
        entry.second = in_context("node " + step.label, [&] { return loader.load(*stored); });
      }
    }
  }
}

void Program::fold(size_t input_count) {
  // A step that an input reaches may be translated again, even if defaults fold it now.
  std::vector<bool> varies(flow_.value_count);
  std::fill_n(varies.begin(), input_count, true);
  std::vector<bool> is_kept(flow_.value_count);
  mark(flow_.outputs, is_kept);

  const auto is_constant = [&](ValueId value) { return value == no_value || constants_[value]; };
  for (size_t index = 0; index < flow_.steps.size(); ++index) {
    const Step& step = flow_.steps[index];
    if (std::all_of(step.inputs.begin(), step.inputs.end(), is_constant)) {
      translate(index, constants_);
    }
    if (any_marked(step.inputs, varies)) {
      mark(step.outputs, varies);
      mark(step.inputs, is_kept);
    }
  }
  for (ValueId value = 0; value < flow_.value_count; ++value) {
    if (!is_kept[value]) constants_[value] = {};
  }
}

void Program::find_shape_deciders() {
  for (size_t index = flow_.steps.size(); index-- > 0;) {
    const Step& step = flow_.steps[index];
    const bool must_be_known = any_marked(step.outputs, decides_shapes_);
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const Use use = translations_[index]->use_of(input);
      if (step.inputs[input] == no_value || use == Use::layout) continue;
      if (must_be_known || use == Use::known || use == Use::optional_known) {
        decides_shapes_[step.inputs[input]] = true;
      }
    }
  }
}

void Program::translate(size_t index, std::vector<Tensor>& values) const {
  const Step& step = flow_.steps[index];
  std::vector<Tensor> inputs;
  inputs.reserve(step.inputs.size());
  for (const ValueId value : step.inputs) {
    inputs.push_back(value == no_value ? Tensor() : values[value]);
  }
  const Results results = in_context("node " + step.label, [&] {
    return translations_[index]->translate(NodeCall(step.node, std::move(inputs), host_));
  });
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    if (step.outputs[output] != no_value) values[step.outputs[output]] = results.at(output);
  }
}

std::vector<Tensor> Program::record(Recorder& recorder, const std::vector<Tensor>& inputs) const {
  std::vector<Tensor> values = constants_;
  std::vector<bool> is_new(flow_.value_count);
  for (ValueId value = 0; value < inputs.size(); ++value) {
    if (!inputs[value]) continue;
    values[value] = inputs[value];
    is_new[value] = true;
  }
  for (size_t index = 0; index < flow_.steps.size(); ++index) {
    const Step& step = flow_.steps[index];
    if (!any_marked(step.inputs, is_new)) continue;
    recorder.label(step.label);
    translate(index, values);
    mark(step.outputs, is_new);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(flow_.outputs.size());
  for (const ValueId value : flow_.outputs) outputs.push_back(values[value]);
  return outputs;
}

}  // namespace opdock::onnx
