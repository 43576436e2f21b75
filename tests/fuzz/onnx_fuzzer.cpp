// A model is refused or runs, within a small allowance: whole, and for its last output alone. The
// input's size decides whether it comes from a file, from bytes, or with a weight supplied.
#include <opdock/onnx.hpp>
#include <opdock/runtime.hpp>

#include "fuzzer.hpp"

using namespace opdock;

namespace {

Tensor made_up(const od_model_port& port, int64_t free_extent, Device device) {
  std::vector<int64_t> shape(port.shape, port.shape + std::max(port.rank, 0));
  std::ranges::replace(shape, OD_DYNAMIC, free_extent);
  return full(shape, 1, port.dtype != 0 ? static_cast<DType>(port.dtype) : DType::f32, device);
}

Model open_model(std::string_view content, const std::filesystem::path& folder, Device device) {
  const PlanOptions options{.device = device, .fallback = Fallback::allow};
  if (content.size() % 2 == 0) return Model(fuzz::scratch_file("model.onnx", content), options);
  const auto bytes = std::as_bytes(std::span(content));
  Model model = Model::from_bytes(bytes, options, {}, folder);
  if (content.size() % 4 == 1 || model.inputs().empty()) return model;
  const od_model_port& first = *model.inputs()[0];
  return Model::from_bytes(bytes, options, {{first.name, made_up(first, 2, device)}}, folder);
}

/// `count` is the length of each free extent and of a sequence. At 0, an optional is empty.
ModelValue made_up_value(const od_model_port& port, int64_t count, Device device) {
  if (port.is_optional != 0 && count == 0) return {};
  ModelValue value;
  value.kind = port.kind;
  value.has_strings = port.has_strings != 0;
  value.has_string_keys = port.has_string_keys != 0;
  value.strings = {"a", "1"};
  od_model_port item = port;
  if (value.has_strings) item.dtype = raw(DType::i64);
  if (port.kind == OD_MODEL_VALUE_MAP) {
    for (int64_t key = 0; key < count; ++key) value.keys.push_back(key);
    item.rank = 1;
    item.shape = &count;
  }
  value.tensors.assign(port.kind == OD_MODEL_VALUE_SEQUENCE ? count : 1,
                       made_up(item, count, device));
  return value;
}

void run(const Model& model, int64_t free_extent) {
  NamedValues inputs;
  for (const od_model_port* port : model.inputs()) {
    if (port->has_default == 0)
      inputs[port->name] = made_up_value(*port, free_extent, model.device());
  }
  for (const ModelValue& output : model.run_values(inputs)) {
    for (size_t i = 0; i < output.tensors.size(); ++i) {
      std::vector<std::byte> elements(output.tensors[i].byte_count());
      output.tensors[i].read(elements);
      if (output.has_strings) output.string_elements(i);
    }
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Device device = [] {
    set_threads(1);
    return Device("cpu");
  }();
  static const std::filesystem::path data_file = fuzz::scratch_file("data", std::string(256, '\1'));
  const AllowanceScope allowance(4 << 20);
  fuzz::succeeds([&] {
    const Model model = open_model(fuzz::as_text(data, size), data_file.parent_path(), device);
    fuzz::insist(model.custom_metadata().size() == model.metadata().custom_count,
                 "the metadata repeats a key");
    run(model, 2);
    if (model.outputs().size() > 1) run(model.select({model.outputs().back()->name}), 2);
    run(model, 0);
  });
  return 0;
}
