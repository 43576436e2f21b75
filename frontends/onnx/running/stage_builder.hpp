// A stage while it is traced: the recorder of its plan, its prologue and its inputs.
#pragma once

#include "running/stage.hpp"

namespace opdock::onnx {

/// What the tracer knows of a value. It is a constant, a placeholder, or integers in a register of
/// the prologue, which get a placeholder too once a recorded call reads them.
struct TracedValue {
  NodeValue content;
  Register integers = no_register;
  /// Set if the placeholder or the container stands for this variable of the executor.
  ValueId variable = no_value;

  bool is_in_register() const { return integers != no_register; }
  /// See Note [Containers].
  bool is_opaque() const { return variable != no_value && content.container() != nullptr; }
};

class StageBuilder {
 public:
  Stage stage;
  Recorder recorder;

  /// Names the calls that are recorded from now on.
  void label(const char* text) { recorder.label(label_.assign(text)); }

  /// Makes a variable an input of the plan or, if it is on the host, of the prologue. A container
  /// stays with the executor.
  TracedValue take_variable(ValueId variable, const NodeValue& content, const std::string& name);
  /// A new input of the plan that gets the integers of a register.
  Tensor take_integers(Register integers);
  /// A new input of the plan that gets a window of a variable.
  Tensor take_window(StageInput window, DType dtype);

  /// For an input that is data: a constant or a placeholder.
  const NodeValue& as_data(TracedValue& value);
  /// For an input that must be known. Integers in a register become a constant, under a guard.
  const NodeValue& specialize(TracedValue& value);

 private:
  /// Kept for its memory.
  std::string label_;
};

}  // namespace opdock::onnx
