#include "scenarios.hpp"

#include <opdock/cpp/interop.hpp>
#include <opdock/onnx.hpp>
#include <opdock/runtime.hpp>

using namespace opdock;

namespace {

using Shape = std::vector<int64_t>;

double digest(const Tensor& tensor) {
  double sum = 0;
  for (const float value : call("cast", {tensor, DType::f32}).values<float>())
    sum = sum / 2 + value;
  return sum;
}

Tensor ramp(const Shape& shape, Device device) {
  std::vector<float> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7) / 4 - 0.5F;
  return from_bytes(std::as_bytes(std::span(values)), shape, DType::f32, device);
}

double start(const Stage& stage) {
  const Device device(stage.device);
  return static_cast<double>(operators().size()) + digest(ramp({3}, device));
}

/// Out to DLPack, and back in.
Tensor exchanged(const Tensor& tensor) {
  return from_dlpack(to_dlpack(tensor, OD_NO_NATIVE_STREAM), tensor.device());
}

double calls(const Stage& stage) {
  const Device device(stage.device);
  const Tensor x = ramp({4, 4}, device);
  const Tensor turned = call("transpose", {x});
  Operator("add")({x, turned}, {x});
  const Stream stream(device);
  Tensor y;
  {
    const StreamScope scope(stream);
    y = call("softmax", {call("matmul", {call("cast", {x, DType::f16}), turned})});
  }
  const Tensor places = call("nonzero", {call("greater", {y, 0.25})});
  const Tensor moved = exchanged(call("tan", {y})).to(Device(stage.neighbour));
  detail::take_string(detail::result_of<char*>(od_tensor_format, y.raw()));
  Operator("erf").explain({x}).text();
  return digest(places) + digest(moved);
}

double plan(const Stage& stage) {
  const Device device(stage.device);
  const Device host("reference");
  Recorder recorder;
  Tensor y = call("conv", {recorder.input("x", {1, 2, 4, 4}), ramp({3, 2, 3, 3}, host)});
  y = call("relu", {call("mul", {y, ramp({3, 1, 1}, host)})});
  y = call("matmul", {call("reshape", {y, Shape{3, 4}}), ramp({4, 4}, host)});
  y = call("softmax", {call("tanh", {call("mul", {y, y})})});
  const Plan prepared =
      recorder.prepare({call("concat", {std::vector{y, call("neg", {y})}, 0})}, {device});
  const Tensor x = ramp({1, 2, 4, 4}, device);
  const std::vector<Tensor> outputs = prepared.run({x});
  prepared.run({x}, outputs);
  start_trace();
  prepared.run({x});
  stop_trace();
  prepared.explain();
  return digest(outputs[0]) + digest(prepared.run({x})[0]);
}

double model(const Stage& stage) {
  const Model opened(stage.model, {Device(stage.device)});
  double sum = 0;
  for (const int64_t rows : {1, 2})
    sum += digest(opened.run({{"x", ramp({rows, 4}, Device("reference"))}})[0]);
  return sum;
}

}  // namespace

double play(const std::string& name, const Stage& stage) {
  return (name == "start" ? start : name == "calls" ? calls : name == "plan" ? plan : model)(stage);
}
