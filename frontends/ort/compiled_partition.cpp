#include "compiled_partition.hpp"

#include "device_memory.hpp"
#include "model_writer.hpp"
#include "tensors.hpp"
#include "termination.hpp"

namespace opdock::ort {
namespace {

/// The plan that a run would take, if that is the only one. `Model::prepare` would make another for
/// each position of a slice.
std::optional<Plan> only_plan(const Model& model, const NamedTensors& inputs) {
  std::optional<Plan> plan;
  model.walk(inputs, [&](const Model::Stage& stage) {
    if (stage.is_whole) plan = stage.plan;
    return false;
  });
  return plan;
}

}  // namespace

CompiledPartition::CompiledPartition(Graph graph, Node fused, const PlanOptions& options,
                                     Weights& weights)
    : device_(options.device.members()[0]), host_(options.device.host()) {
  if (fused.outputs().empty()) return;
  for (const Value value : fused.inputs()) input_names_.emplace_back(value.name());
  NamedTensors supplied;
  const std::string bytes =
      model_of_partition(graph, fused, [&](const std::string& name, Value value) {
        return weights.place(name, value, graph, supplied);
      });
  model_ =
      Model::from_bytes(std::as_bytes(std::span(bytes)), options, supplied, Weights::data_folder);
}

void CompiledPartition::run(OrtKernelContext* context) const {
  if (!model_) return;
  const TerminationScope termination;
  NamedTensors inputs;
  for (size_t i = 0; i < input_names_.size(); ++i) {
    inputs[input_names_[i]] =
        tensor_of(get<const OrtValue*>(api().KernelContext_GetInput, context, i), host_);
  }

  // ONNX Runtime gives an output only for its shape. A plan knows that before it runs, so it can
  // write there directly, and in place where the caller has bound one tensor as input and output.
  const size_t count = model_->outputs().size();
  std::vector<Tensor> outputs(count);
  std::vector<Tensor> direct(count);
  if (const std::optional<Plan> plan = only_plan(*model_, inputs)) {
    for (size_t i = 0; i < count; ++i) {
      outputs[i] = output_for(context, i, Tensor::share(plan->info().outputs[i]));
      if (outputs[i].device() == device_) direct[i] = outputs[i];
    }
  }
  const std::vector<Tensor> results = model_->run(inputs, direct);
  for (size_t i = 0; i < count; ++i) {
    if (direct[i]) continue;
    copy_into(outputs[i] ? outputs[i] : output_for(context, i, results[i]), results[i]);
  }
  // This also reports a fault of the device, which would otherwise meet a later run.
  device_.synchronize();
}

Tensor CompiledPartition::output_for(OrtKernelContext* context, size_t index,
                                     const Tensor& like) const {
  const Ints shape = like.shape();
  const auto* output =
      get<OrtValue*>(api().KernelContext_GetOutput, context, index, shape.data(), shape.size());
  count_if_empty(output);
  return tensor_of(output, host_);
}

}  // namespace opdock::ort
