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

void run(const Model& model, int64_t free_extent) {
  NamedTensors inputs;
  for (const od_model_port* port : model.inputs()) {
    if (port->has_default == 0) inputs[port->name] = made_up(*port, free_extent, model.device());
  }
  for (const Tensor& output : model.run(inputs)) {
    std::vector<std::byte> elements(output.byte_count());
    output.read(elements);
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
