#include "reading/output_selection.hpp"

#include "reading/constants.hpp"

namespace opdock::onnx {

Procedure select_outputs(const Procedure& model, List<size_t> outputs) {
  Procedure part{.declared_inputs = model.declared_inputs,
                 .host = model.host,
                 .stored_bytes = model.stored_bytes,
                 .constants = model.constants,
                 .fixed_captures = model.fixed_captures};
  for (const size_t index : outputs) {
    part.declared_outputs.push_back(model.declared_outputs[index]);
    part.outputs.push_back(model.outputs[index]);
  }
  ValueSet needed(model.value_count());
  needed.insert_all(part.outputs);
  for (size_t index = model.instructions.size(); index-- > 0;) {
    const Instruction& instruction = model.instructions[index];
    if (!needed.contains_any(instruction.outputs)) continue;
    needed.insert_all(instruction.inputs);
    part.instructions.emplace_back(instruction).last_uses = 0;
  }
  std::ranges::reverse(part.instructions);
  analyze_uses(part);
  return part;
}

}  // namespace opdock::onnx
