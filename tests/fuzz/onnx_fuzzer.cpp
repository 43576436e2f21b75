// A model is refused or runs, within a small allowance.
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

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Device device = [] {
    set_threads(1);
    fuzz::scratch_file("data", std::string(256, '\1'));
    return Device("cpu");
  }();
  const std::string file = fuzz::scratch_file("model.onnx", fuzz::as_text(data, size));
  const AllowanceScope allowance(4 << 20);
  fuzz::succeeds([&] {
    const Model model(file, {.device = device, .fallback = Fallback::allow});
    for (const int64_t free_extent : {2, 0}) {
      NamedTensors inputs;
      for (const od_model_port* port : model.inputs()) {
        if (port->has_default == 0) inputs[port->name] = made_up(*port, free_extent, device);
      }
      for (const Tensor& output : model.run(inputs)) {
        std::vector<std::byte> elements(output.byte_count());
        output.read(elements);
      }
    }
  });
  return 0;
}
