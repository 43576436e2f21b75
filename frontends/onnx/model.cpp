#include "model.hpp"

#include <fmt/core.h>

#include <opdock/cpp/factories.hpp>

#include "error_context.hpp"
#include "file/mapped_file.hpp"

using namespace opdock;
using namespace opdock::onnx;

namespace {

std::vector<std::byte> elements_of(const Tensor& tensor) {
  std::vector<std::byte> elements(tensor.byte_count());
  tensor.read(elements);
  return elements;
}

template <class T>
void append(std::string& key, std::span<const T> values) {
  key.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

std::unique_ptr<od_model> od_model::open(const std::string& path, PlanOptions options) {
  options.device = Device(options.device.opened());
  const Device host = options.device.host();
  return in_context(path, [&] {
    const std::filesystem::path file = path_from_utf8(path);
    const MappedFile mapped = map_file(file);
    TensorLoader loader(file, mapped.owner, host);
    return std::make_unique<od_model>(read_graph(mapped.bytes), loader, options);
  });
}

od_model::od_model(const Graph& graph, TensorLoader& loader, const PlanOptions& options)
    : options_(options),
      program_(graph, loader, options.device.host()),
      inputs_("input", graph.inputs, graph.initializers),
      outputs_("output", graph.outputs, {}),
      info_{.struct_size = sizeof(od_model_info),
            .input_count = inputs_.count(),
            .output_count = outputs_.count(),
            .inputs = inputs_.data(),
            .outputs = outputs_.data(),
            .device = options.device.raw()} {}

std::string od_model::key_of(const std::vector<Tensor>& inputs) const {
  std::string key;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    if (!input) continue;
    append(key, Ints{static_cast<int64_t>(index), raw(input.dtype()), input.rank()});
    append(key, input.shape());
    if (program_.decides_shapes(index)) append<std::byte>(key, elements_of(input));
  }
  return key;
}

Plan od_model::make_plan(const std::vector<Tensor>& inputs) const {
  Recorder recorder;
  std::vector<Tensor> stand_ins(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    if (!input) continue;
    // A constant is a copy, since the caller may go on to change the input.
    stand_ins[index] =
        program_.decides_shapes(index)
            ? from_bytes(elements_of(input), input.shape(), input.dtype(), options_.device.host())
            : recorder.input(inputs_[index].name, input.shape(), input.dtype());
  }
  const std::vector<Tensor> outputs = program_.record(recorder, stand_ins);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const od_model_port& port = outputs_[index];
    if (port.dtype == 0 || port.dtype == raw(outputs[index].dtype())) continue;
    throw Error(OD_INVALID_FILE, fmt::format("the model declares the output {}, but computes {}",
                                             port.text, name_of(outputs[index].dtype())));
  }
  return recorder.prepare(outputs, options_);
}

Plan od_model::prepare(const std::vector<Tensor>& inputs) {
  std::string key = key_of(inputs);
  if (std::optional<Plan> cached = plans_.find(key)) return *std::move(cached);
  return plans_.insert(std::move(key), make_plan(inputs));
}

void od_model::run(const std::vector<Tensor>& inputs, std::span<od_tensor*> outputs) {
  if (outputs.size() != outputs_.count()) {
    throw Error(OD_INVALID_ARGUMENT, fmt::format("the model has {} outputs, but {} were passed",
                                                 outputs_.count(), outputs.size()));
  }
  const Plan plan = prepare(inputs);
  std::vector<od_tensor*> taken;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] && !program_.decides_shapes(index)) taken.push_back(inputs[index].raw());
  }
  check(od_plan_run(plan.raw(), taken.data(), static_cast<uint32_t>(taken.size()), outputs.data(),
                    outputs_.count()));
}
