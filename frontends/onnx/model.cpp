#include "model.hpp"

#include <fmt/core.h>

#include "error_context.hpp"
#include "reading/captures.hpp"
#include "reading/constants.hpp"
#include "reading/functions.hpp"
#include "reading/message_image.hpp"
#include "reading/narrow_types.hpp"
#include "reading/support.hpp"

using namespace opdock;
using namespace opdock::onnx;

namespace {

Procedure load_procedure(const GraphProto& graph, TensorLoader& loader, Device host) {
  Support support;
  Procedure procedure = make_procedure(graph, support);
  support.check();
  infer_narrow_types(procedure);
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

od_model* od_model::open(const std::string& path, PlanOptions options) {
  options.device = Device(options.device.opened());
  options.fixed_constants = true;
  const Device host = options.device.host();
  return in_context(path, [&] {
    const std::filesystem::path file = path_from_utf8(path);
    MessageImage image(file, MessageType::model);
    TensorLoader loader(file, image, host);
    try {
      GraphProto graph = inline_functions(read_model_file(image.bytes()));
      pass_captures(graph);
      auto model = std::make_unique<od_model>(graph, loader, options);
      loader.check_unchanged();
      od_model* const opened = model.release();
      opened->self_ = {opened, destroy};
      return opened;
    } catch (const Error&) {
      // A file that is being written looks damaged, so that cause comes first.
      loader.check_unchanged();
      throw;
    }
  });
}

od_model::od_model(const GraphProto& graph, TensorLoader& loader, const PlanOptions& options)
    : options_(options),
      procedure_(load_procedure(graph, loader, options.device.host())),
      inputs_("input", graph.inputs, graph.initializers),
      outputs_("output", graph.outputs, {}),
      info_{.struct_size = sizeof(od_model_info),
            .input_count = inputs_.count(),
            .output_count = outputs_.count(),
            .inputs = inputs_.data(),
            .outputs = outputs_.data(),
            .device = options.device.raw()} {}

Plan od_model::prepare(const std::vector<Tensor>& inputs) const {
  return only_plan(procedure_, {options_, stages_, {}}, inputs);
}

void od_model::run(const std::vector<Tensor>& inputs, std::span<od_tensor*> outputs,
                   const PlanVisitor& visit) const {
  if (outputs.size() != outputs_.count()) {
    throw Error(OD_INVALID_ARGUMENT, fmt::format("the model has {} outputs, but {} were passed",
                                                 outputs_.count(), outputs.size()));
  }
  run_model(procedure_, {options_, stages_, visit}, {inputs.begin(), inputs.end()}, outputs);
}

std::vector<Tensor> od_model::run(const std::vector<Tensor>& inputs) const {
  return run_model(procedure_, {options_, stages_, {}}, {inputs.begin(), inputs.end()},
                   std::vector<Tensor>());
}
