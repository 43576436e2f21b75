#include "reading/constants.hpp"

#include "error_context.hpp"
#include "reading/folding_limit.hpp"

namespace opdock::onnx {
namespace {

void load_attribute_weights(Instruction& instruction, Device host) {
  if (instruction.translation->load == nullptr) return;
  try {
    instruction.details->prepared = instruction.translation->load(instruction.details->node, host);
  } catch (const Error& error) {
    if (error.code() != OD_INVALID_ARGUMENT) throw;
    throw Error(OD_INVALID_FILE, error.what());
  }
}

void load_tensors(Procedure& procedure, TensorLoader& loader) {
  // They point into the image of the file, which goes once the model is open.
  for (const Procedure::Initializer& initializer : std::exchange(procedure.initializers, {})) {
    procedure.constants[initializer.value] = in_context(
        "initializer '" + initializer.name + "'", [&] { return loader.load(initializer.stored); });
  }
  for (Instruction& instruction : procedure.instructions) {
    in_node(instruction.label, [&] {
      for (auto& [name, attribute] : instruction.details->node.attributes) {
        if (const auto* stored = std::get_if<StoredTensor>(&attribute))
          attribute = loader.load(*stored);
      }
    });
  }
}

bool try_to_fold(Instruction& instruction, Procedure& procedure) {
  std::vector<const NodeValue*> inputs;
  inputs.reserve(instruction.inputs.size());
  for (const ValueId value : instruction.inputs)
    inputs.push_back(value == no_value ? &absent_value : &procedure.constants[value]);
  try {
    if (instruction.kind == Instruction::Kind::on_containers) {
      NodeValue& result = procedure.constants[instruction.outputs[0]];
      result = instruction.evaluate(inputs, procedure.host);
      if (result.container() == nullptr)
        result = as_weight_if_large(result.as_tensor(procedure.host));
      return true;
    }
    Results results = instruction.translate(inputs, procedure.host);
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      if (instruction.outputs[i] == no_value) continue;
      procedure.constants[instruction.outputs[i]] = as_weight_if_large(std::move(results.at(i)));
    }
  } catch (const Error& error) {
    if (procedure.role == Procedure::Role::model || error.code() == OD_CANCELLED ||
        error.code() == OD_OUT_OF_MEMORY)
      throw;
    instruction.is_unfolded = true;
  }
  return !instruction.is_unfolded;
}

/// `varying` are the values around the instruction that may differ between runs.
void load_nested(const Instruction& instruction, const Procedure& outer, const ValueSet& varying,
                 TensorLoader& loader) {
  for (const auto& entry : instruction.details->nested) {
    Procedure& nested = *entry.second;
    ValueId input = nested.first_capture();
    for (const ValueId value : instruction.captures()) {
      if (!varying.contains(value)) nested.constants[input] = outer.constants[value];
      ++input;
    }
    in_node(instruction.label, [&] { load_constants(nested, loader, outer.host); });
  }
}

void fold_constants(Procedure& procedure, TensorLoader& loader) {
  // An instruction that an input reaches may be translated again, even if defaults fold it now.
  ValueSet varying(procedure.value_count());
  ValueSet unknown(procedure.value_count());
  for (ValueId input = 0; input < procedure.declared_inputs.size(); ++input) {
    if (!procedure.fixed_captures.contains(input)) varying.insert(input);
    if (!procedure.constants[input]) unknown.insert(input);
  }
  ValueSet kept(procedure.value_count());
  kept.insert_all(procedure.outputs);

  for (Instruction& instruction : procedure.instructions) {
    load_nested(instruction, procedure, varying, loader);
    if (instruction.is_for_each_run() || unknown.contains_any(instruction.inputs) ||
        !try_to_fold(instruction, procedure))
      unknown.insert_all(instruction.outputs);
    if (instruction.is_stale(varying)) {
      varying.insert_all(instruction.outputs);
      kept.insert_all(instruction.inputs);
    }
  }
  std::erase_if(procedure.instructions,
                [&](const Instruction& instruction) { return !instruction.is_stale(varying); });
  for (ValueId value = 0; value < procedure.value_count(); ++value) {
    if (!kept.contains(value)) procedure.constants[value] = NodeValue();
    procedure.constants[value].read_if_small();
  }
}

}  // namespace

void analyze_uses(Procedure& procedure) {
  using enum Procedure::ShapeUse;
  std::vector<Procedure::ShapeUse>& uses = procedure.shape_uses;
  uses.resize(procedure.value_count());
  procedure.lifetimes.resize(procedure.value_count());
  for (const ValueId value : procedure.outputs)
    procedure.lifetimes[value] = procedure.instructions.size() + 1;
  for (size_t index = procedure.instructions.size(); index-- > 0;) {
    Instruction& instruction = procedure.instructions[index];
    Procedure::ShapeUse of_outputs = none;
    for (const ValueId value : instruction.outputs) {
      if (value != no_value && !instruction.is_for_each_run())
        of_outputs = std::max(of_outputs, uses[value]);
    }
    for (size_t input = 0; input < instruction.inputs.size(); ++input) {
      const ValueId value = instruction.inputs[input];
      if (value == no_value) continue;
      if (procedure.lifetimes[value] == 0) {
        procedure.lifetimes[value] = index + 1;
        if (input < Instruction::flagged_inputs)
          instruction.last_uses |= static_cast<uint16_t>(1U << input);
      }
      const bool is_bound = instruction.translation->is_slice && (input == 1 || input == 2);
      if (is_bound && of_outputs == none) {
        uses[value] = std::max(uses[value], position);
      } else if (instruction.must_know(input)) {
        uses[value] = direct;
      } else if (instruction.translation->use_of(input) != Use::layout) {
        uses[value] = std::max(uses[value], std::min(of_outputs, indirect));
      }
    }
  }
}

void load_constants(Procedure& procedure, TensorLoader& loader, Device host) {
  procedure.host = host;
  procedure.fixed_captures = ValueSet(procedure.value_count());
  for (ValueId input = procedure.first_capture(); procedure.is_capture(input); ++input) {
    if (procedure.constants[input]) procedure.fixed_captures.insert(input);
  }
  load_tensors(procedure, loader);
  procedure.stored_bytes = loader.stored_bytes();
  within_folding_limit(procedure.stored_bytes, [&] {
    // The tables of trees may be far larger than their attributes.
    for (Instruction& instruction : procedure.instructions)
      in_node(instruction.label, [&] { load_attribute_weights(instruction, host); });
    fold_constants(procedure, loader);
  });
  analyze_uses(procedure);
}

}  // namespace opdock::onnx
