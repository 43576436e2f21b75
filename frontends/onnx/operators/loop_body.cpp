#include "operators/loop_body.hpp"

#include <fmt/core.h>

#include <opdock/opdock.hpp>

namespace opdock::onnx {

void check_nested_graph(const Attributes& attributes, std::string_view name, size_t inputs,
                        size_t outputs) {
  const GraphProto& graph = attributes.graph(name);
  const size_t own_inputs = graph.inputs.size() - attributes.node().captures.size();
  if (own_inputs == inputs && graph.outputs.size() == outputs) return;
  reject(fmt::format("{} must have {} inputs and {} outputs, but has {} and {}", name, inputs,
                     outputs, own_inputs, graph.outputs.size()));
}

NodeValue as_loop_input(NodeValue value, const PlanOptions& options) {
  value.read_if_small();
  const Tensor& tensor = value.tensor();
  if (!tensor || value.integers() != nullptr || tensor.element_count() == 0) return value;
  if (tensor.device() != options.device) return tensor.to(options.device);
  if (tensor.layout().memory != nullptr && is_row_major(tensor.shape(), tensor.strides()) &&
      tensor.layout().alignment >= options.device.info().alignment)
    return value;
  Tensor dense = empty(tensor.shape(), tensor.dtype(), options.device);
  copy_on_device(dense, tensor, options);
  return dense;
}

void copy_on_device(const Tensor& target, const Tensor& source, const PlanOptions& options) {
  const SettingsScope scope({.threads = options.threads, .fallback = options.fallback});
  copy_into(target, source);
}

}  // namespace opdock::onnx
