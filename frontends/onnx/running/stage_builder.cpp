#include "running/stage_builder.hpp"

#include <fmt/core.h>

namespace opdock::onnx {

TracedValue StageBuilder::take_variable(ValueId variable, const NodeValue& content,
                                        const std::string& name) {
  if (const HostInts* integers = content.integers())
    return {{}, stage.prologue.add_variable(variable, *integers)};
  if (content.container() != nullptr)
    return {content, no_register, content.is_empty_optional() ? no_value : variable};
  stage.inputs.push_back({.variable = variable});
  return {recorder.input(name, content.shape(), content.dtype()), no_register, variable};
}

Tensor StageBuilder::take_integers(Register integers) {
  stage.inputs.push_back({.integers = integers});
  const HostInts& traced = stage.prologue.traced(integers);
  return recorder.input(fmt::format("integers #{}", integers), traced.shape(), traced.dtype);
}

Tensor StageBuilder::take_window(StageInput window, DType dtype) {
  const StageInput& input = stage.inputs.emplace_back(std::move(window));
  return recorder.input(fmt::format("window of #{}", input.variable), input.window_shape, dtype);
}

const NodeValue& StageBuilder::as_data(TracedValue& value) {
  if (value.is_in_register() && !value.content) value.content.set(take_integers(value.integers));
  return value.content;
}

const NodeValue& StageBuilder::specialize(TracedValue& value) {
  if (value.is_in_register()) {
    stage.prologue.add_guard(value.integers);
    value.content.set(stage.prologue.traced(std::exchange(value.integers, no_register)));
  }
  return value.content;
}

}  // namespace opdock::onnx
