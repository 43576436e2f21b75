#include "dispatch/call.hpp"

namespace opdock::core {

DType Call::output_dtype(size_t index) const {
  const schema::Output& output = op->outputs[index];
  return output.dtype_arg ? std::get<DType>(attributes[*output.dtype_arg])
                          : output.dtype.value_or(type);
}

bool Call::has_dynamic_output() const {
  return std::ranges::any_of(outputs,
                             [](const Value& output) { return output.layout.is_dynamic(); });
}

od_operand operand_of(const Value& value) {
  od_operand operand = value.layout.operand();
  operand.flags = value.flags;
  operand.alignment = value.alignment();
  return operand;
}

BoxedCall::BoxedCall(const Call& call) {
  operands.reserve(call.operand_count());
  pointers_.reserve(call.operand_count());
  for (size_t i = 0; i < call.operand_count(); ++i)
    pointers_.push_back(&operands.emplace_back(operand_of(call.operand(i))));
  size_t next = 0;
  for (uint32_t arg = 0; arg < call.attributes.size(); ++arg) {
    const size_t first = next;
    while (next < call.inputs.size() && call.inputs[next].arg == arg) ++next;
    if (call.op->args[arg].type == schema::Type::tensors) {
      args_.push_back(
          od_box_operands(pointers_.data() + first, static_cast<uint32_t>(next - first)));
    } else {
      args_.push_back(next > first ? od_box_operand(pointers_[first])
                                   : schema::box(call.attributes[arg]));
    }
  }
  invocation.struct_size = sizeof(od_invocation);
  invocation.arg_count = static_cast<uint32_t>(args_.size());
  invocation.args = args_.data();
  invocation.output_count = static_cast<uint32_t>(call.outputs.size());
  invocation.outputs = pointers_.data() + call.inputs.size();
  invocation.threads = 1;
}

std::optional<size_t> BoxedCall::index_of(const od_operand* operand) const {
  const auto found = std::ranges::find(pointers_, operand);
  if (found == pointers_.end()) return std::nullopt;
  return static_cast<size_t>(found - pointers_.begin());
}

}  // namespace opdock::core
