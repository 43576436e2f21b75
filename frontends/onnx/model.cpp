#include "model.hpp"

#include <fmt/core.h>

#include "error_context.hpp"
#include "reading/captures.hpp"
#include "reading/constants.hpp"
#include "reading/functions.hpp"
#include "reading/message_image.hpp"
#include "reading/output_selection.hpp"
#include "reading/support.hpp"
#include "reading/type_inference.hpp"
#include "running/port_values.hpp"

using namespace opdock;
using namespace opdock::onnx;

namespace {

Procedure load_procedure(const GraphProto& graph, TensorLoader& loader, StringTable& strings,
                         Device host) {
  Support support;
  Procedure procedure = make_procedure(graph, support, strings);
  support.check();
  infer_value_types(procedure);
  load_constants(procedure, loader, host);
  return procedure;
}

void destroy(const od_model* model) {
  od_device* const device = model->options().device.raw();
  od_device* const host = model->procedure().host.raw();
  delete model;
  // Its temporaries have gone back to the allocators' caches. A device that has failed keeps them.
  od_status_free(od_device_release_cache(device));
  if (host != device) od_status_free(od_device_release_cache(host));
}

}  // namespace

od_model* od_model::hand_over(std::unique_ptr<od_model> model) {
  od_model* const opened = model.release();
  opened->self_ = {opened, destroy};
  return opened;
}

od_model* od_model::open(const ModelSource& source, PlanOptions options) {
  options.device = Device(options.device.opened());
  options.fixed_constants = true;
  const Device host = options.device.host();
  return in_context(source.path.value_or("the model in memory"), [&] {
    const std::filesystem::path file = path_from_utf8(source.path.value_or(""));
    MessageImage image(source.path ? InputFile(file) : InputFile(source.bytes), MessageType::model);
    const auto strings = std::make_shared<StringTable>();
    TensorLoader loader(ExternalData(file, path_from_utf8(source.data_folder)), image, host,
                        strings.get());
    try {
      GraphProto graph = inline_functions(read_model_file(image.bytes()));
      supply_weights(graph, source.weights);
      pass_captures(graph);
      const auto metadata = std::make_shared<Metadata>(image.bytes());
      auto model = std::make_unique<od_model>(graph, loader, metadata, strings, options);
      metadata->set_has_external_data(loader.has_read_external_data());
      loader.check_unchanged();
      return hand_over(std::move(model));
    } catch (const Error&) {
      // A file that is being written looks damaged, so that cause comes first.
      loader.check_unchanged();
      throw;
    }
  });
}

od_model* od_model::select(std::span<const char* const> output_names) const {
  if (output_names.empty()) throw Error(OD_INVALID_ARGUMENT, "name at least one output");
  std::vector<size_t> positions;
  positions.reserve(output_names.size());
  for (const char* name : output_names) positions.push_back(outputs_.position_of_output(name));
  return hand_over(std::make_unique<od_model>(*this, positions));
}

od_model::od_model(const GraphProto& graph, TensorLoader& loader,
                   std::shared_ptr<const Metadata> metadata, std::shared_ptr<StringTable> strings,
                   const PlanOptions& options)
    : metadata_(std::move(metadata)),
      strings_(std::move(strings)),
      options_(options),
      procedure_(load_procedure(graph, loader, *strings_, options.device.host())),
      inputs_("input", graph.inputs,
              [&](size_t input) { return graph.initializers.contains(graph.inputs[input].name); }),
      outputs_("output", procedure_.declared_outputs) {}

od_model::od_model(const od_model& whole, List<size_t> outputs)
    : whole_(whole.share()),
      metadata_(whole.metadata_),
      strings_(whole.strings_),
      options_(whole.options_),
      procedure_(select_outputs(whole.procedure_, outputs)),
      inputs_("input", procedure_.declared_inputs,
              [&](size_t input) {
                return whole.inputs_[input].has_default != 0 ||
                       !procedure_.is_live(static_cast<ValueId>(input), 0);
              }),
      outputs_("output", procedure_.declared_outputs) {}

od_model_info od_model::describe() const {
  return {.struct_size = sizeof(od_model_info),
          .input_count = inputs_.count(),
          .output_count = outputs_.count(),
          .inputs = inputs_.data(),
          .outputs = outputs_.data(),
          .device = options_.device.raw(),
          .metadata = &metadata_->raw()};
}

std::vector<Tensor> od_model::match(std::span<const char* const> names,
                                    std::span<od_tensor* const> tensors) const {
  outputs_.require_plain();
  std::vector<Tensor> matched = inputs_.match(names, tensors);
  // An input that a selection does not read must not be uploaded, nor have its shape cost a plan.
  for (ValueId input = 0; whole_ && input < matched.size(); ++input) {
    if (!procedure_.is_live(input, 0)) matched[input] = Tensor();
  }
  return matched;
}

Plan od_model::prepare(const std::vector<Tensor>& inputs) const {
  inputs_.refuse_sub_byte_inputs(inputs);
  return only_plan(procedure_, {options_, stages_, {}}, inputs);
}

void od_model::check_output_count(size_t count) const {
  if (count == outputs_.count()) return;
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("the model has {} outputs, but {} were passed", outputs_.count(), count));
}

void od_model::run(const std::vector<Tensor>& inputs, std::span<od_tensor*> outputs) const {
  check_output_count(outputs.size());
  run_model(procedure_, {options_, stages_, {}}, {inputs.begin(), inputs.end()}, outputs);
}

std::vector<Tensor> od_model::run(const std::vector<Tensor>& inputs) const {
  return run_model(procedure_, {options_, stages_, {}}, {inputs.begin(), inputs.end()},
                   std::vector<Tensor>());
}

std::vector<ModelValue> od_model::run_values(std::span<const char* const> names,
                                             std::span<const ModelValue> inputs,
                                             const PlanVisitor& visit) const {
  const std::vector<const ModelValue*> matched = inputs_.match_values(names, inputs);
  StringTable strings(strings_.get());
  std::vector<NodeValue> given(matched.size());
  for (ValueId input = 0; input < matched.size(); ++input) {
    if (whole_ && !procedure_.is_live(input, 0)) continue;
    if (matched[input] != nullptr) {
      given[input] = in_named("input", inputs_[input].name, [&] {
        return value_for_nodes(*matched[input], strings, procedure_.host);
      });
    } else if (inputs_[input].has_default == 0) {
      given[input] = NodeValue(EmptyOptional());
    }
  }
  const std::vector<NodeValue> results =
      run_model_for_values(procedure_, {options_, stages_, visit}, std::move(given));
  std::vector<ModelValue> outputs;
  outputs.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back(
        value_for_caller(results[i], procedure_.declared_outputs[i], strings, procedure_.host));
  }
  return outputs;
}
