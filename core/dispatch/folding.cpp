// Constants in a lowering: calls on them become derived constants, and no kernel is given memory
// that is less aligned than it expects. See Note [Derived constants].
#include "calls/inference.hpp"
#include "dispatch/derivation.hpp"
#include "dispatch/lowering.hpp"

namespace opdock::core {

Value Lowering::add_constant(const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  ConstantPart part{tensor.storage(), tensor.offset(), layout.reach()};
  if (tensor.operand().alignment < size_of(layout.dtype())) {
    part.storage = derive({.inputs = {{0, layout, part}}, .layout = layout}, tensor.device());
    part.offset = 0;
  }
  return add_buffer({Buffer::Kind::constant, device_, part.bytes, part.offset, part.storage},
                    layout);
}

void Lowering::read_in_place(Value& value) {
  const Buffer& buffer = program_.buffers[value.buffer];
  if (buffer.kind != Buffer::Kind::constant) return;
  const Derivation* derivation = derivation_of(*buffer.storage);
  if (derivation == nullptr || derivation->op != nullptr || !device_->is_host()) return;
  const ConstantPart& part = derivation->inputs[0].part;
  value = add_buffer({Buffer::Kind::constant, device_, part.bytes, part.offset, part.storage},
                     value.layout)
              .viewed_as(value.layout, value.offset);
}

void Lowering::align_inputs(Call& call, size_t decision) {
  for (Call::Input& input : call.inputs) {
    Value& value = input.value;
    if (input.number || value.alignment() >= size_of(value.layout.dtype()) ||
        value.layout.reach() == 0)
      continue;
    const Layout compact = value.layout.without_repeats();
    const Value copy = add_temporary(compact.row_major(), *device_);
    add_transfer(Step::Kind::download, value.viewed_as(compact), copy, decision);
    value = copy.viewed_as(copy.layout.repeated_to(value.layout.shape()));
  }
}

std::optional<Value> Lowering::fold(const Call& call, const Layout* wanted) {
  const Operator& op = *call.op;
  const auto is_constant = [&](const Call::Input& input) {
    return input.number || program_.buffers[input.value.buffer].kind == Buffer::Kind::constant;
  };
  // A plugin's operator may have no route on the device that holds the constants.
  if (!folds_constants_ || !std::ranges::all_of(call.inputs, is_constant) ||
      op.kind == schema::Kind::view || op.outputs.size() != 1 || !op.origin.empty())
    return std::nullopt;

  Derivation derivation{.op = &op, .attributes = call.attributes};
  Call promoted = call;
  Device* home = nullptr;
  int64_t elements = 0;
  uint64_t largest = 0;
  derivation.inputs.reserve(call.inputs.size());
  for (Call::Input& input : promoted.inputs) {
    Layout& layout = input.value.layout;
    Derivation::Input& source =
        derivation.inputs.emplace_back(Derivation::Input{input.arg, layout});
    if (input.number) {
      source.number = *input.number;
      continue;
    }
    const Buffer& buffer = program_.buffers[input.value.buffer];
    source.part = {buffer.storage, buffer.offset + input.value.offset, layout.reach()};
    elements += layout.without_repeats().element_count();
    if (source.part.bytes > largest) home = &buffer.storage->device();
    largest = std::max(largest, source.part.bytes);
    layout = Layout(call.input_dtype(input), layout.shape(), layout.strides().data());
  }
  Layouts results;
  if (home == nullptr || !infer(promoted, results)) return std::nullopt;
  const Layout& result = results[0];
  if (result.is_dynamic() || result.element_count() == 0 || result.element_count() > elements)
    return std::nullopt;

  const Layout layout = wanted != nullptr ? *wanted
                                          : Layout(call.narrowed_result.value_or(result.dtype()),
                                                   result.shape(), result.strides().data());
  derivation.layout = layout;
  StorageRef storage =
      derive(std::move(derivation), device_->shares_memory_with(*home) ? *device_ : *home);
  if (!storage) return std::nullopt;
  return add_buffer({Buffer::Kind::constant, device_, layout.reach(), 0, std::move(storage)},
                    layout);
}

}  // namespace opdock::core
