// Routes 1 and 2: the device's kernel, on the call as it is or on adapted operands.
#include "calls/subgraph.hpp"
#include "lowering/lowering.hpp"

namespace opdock::core {
namespace {

/// Dtypes in which an operator gives the same result, once that is cast back.
std::vector<DType> wider_than(DType dtype) {
  if (is_half(dtype)) return {DType::f32};
  if (is_float(dtype) || size_of(dtype) == 8) return {};
  if (size_of(dtype) == 4) return {DType::i64};
  return {DType::i32, DType::i64};
}

bool free_outputs(Call& call) {
  bool changed = false;
  for (Value& output : call.outputs) {
    if (output.is_free()) continue;
    output = Value{output.layout.row_major()};
    changed = true;
  }
  return changed;
}

}  // namespace

PreparedRef Lowering::ask(const od_kernel& kernel, Call& call) {
  PreparedRef prepared = offer(*device_, kernel, call, program_.threads);
  const auto is_poorly_aligned = [&](const Call::Input& input) {
    return !input.value.is_free() && is_given(input.value) &&
           input.value.buffer_alignment < device_->info().alignment;
  };
  may_need_aligned_inputs_ |= !prepared->refusal.empty() && prepared->wishes.empty() &&
                              std::ranges::any_of(call.inputs, is_poorly_aligned) &&
                              refusal_by_table(kernel, call).empty();
  return prepared;
}

void Lowering::add_kernel_step(Call& call, PreparedRef prepared, size_t decision) {
  for (Value& output : call.outputs) {
    if (output.is_free()) output = add_temporary(output.layout, *device_);
  }
  Step& step =
      program_.steps.emplace_back(Step::Kind::kernel, device_, call, decision, std::move(prepared));
  step.may_overwrite_input = call.op->rule == schema::Rule::elementwise;
  for (const PreparedKernel::Packing& request : step.kernel->packings) {
    Value& value = step.call.operand(request.operand);
    const Buffer& source = program_.buffers[value.buffer];
    value = add_buffer(
        {Buffer::Kind::constant, device_, value.layout.span_bytes(), source.offset + value.offset,
         source.storage, std::make_shared<Packing>(Packing{step.kernel, &request, value.layout})},
        value.layout);
    value.flags |= OD_OPERAND_PACKED;
  }
  if (const uint64_t bytes = step.kernel->workspace_bytes; bytes != 0) {
    step.workspace =
        add_temporary(Layout(DType::u8, {static_cast<int64_t>(bytes)}), *device_).buffer;
  }
}

std::string Lowering::by_kernel(Call& call, const od_kernel& kernel, size_t decision) {
  std::optional<Value> aligned;
  if ((kernel.flags & OD_KERNEL_UNALIGNED) != 0 && !call.inputs.empty()) {
    aligned = call.inputs[0].value;
    read_in_place(call.inputs[0].value);
  }
  PreparedRef prepared = ask(kernel, call);
  if (!prepared->refusal.empty()) {
    if (aligned) call.inputs[0].value = *aligned;
    return prepared->refusal;
  }
  add_kernel_step(call, std::move(prepared), decision);
  return {};
}

bool Lowering::update_in_place(Call& call, size_t decision) {
  const Value& first = call.inputs[0].value;
  if (call.narrowed_result || !first.walks_like(call.outputs[0])) return false;
  for (const od_kernel& kernel : device_->kernels(call.op->name)) {
    PreparedRef prepared = ask(kernel, call);
    if (!prepared->refusal.empty() || !prepared->updates_in_place) continue;
    add_kernel_step(call, std::move(prepared), decision);
    program_.decisions[decision].route = OD_ROUTE_KERNEL;
    return true;
  }
  return false;
}

bool Lowering::widen(Call& call, const od_kernel& kernel) {
  const Operator& op = *call.op;
  const std::vector<DType> wider = wider_than(call.type);
  const auto wide = std::ranges::find_if(
      wider, [&](DType dtype) { return op.takes(dtype) && kernel_takes(kernel, dtype); });
  if (wide == wider.end() || op.role == schema::Role::cast || call.has_dynamic_output())
    return false;
  call.type = *wide;
  if (op.type_arg) call.attributes[*op.type_arg] = *wide;
  convert_inputs(call);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Layout& layout = call.outputs[i].layout;
    if (layout.dtype() == call.output_dtype(i)) continue;
    call.outputs[i] = Value{Layout(call.output_dtype(i), layout.shape(),
                                   layout.is_dense() ? layout.strides().data() : nullptr)};
  }
  return true;
}

void Lowering::lay_out(Call& call, size_t operand, const Layout& layout) {
  Value& value = call.operand(operand);
  if (operand >= call.inputs.size()) {
    value = Value{layout};
  } else if (call.region != nullptr && call.region->shows_values(operand)) {
    // The compiled region holds the values, and the operand has no memory to copy from.
    value.layout = layout;
  } else {
    value = copied(value, layout);
  }
}

bool Lowering::grant_wishes(Call& call, const PreparedKernel& prepared) {
  bool changed = false;
  for (const auto& [operand, layout] : prepared.wishes) {
    if (call.operand(operand).layout.walks_like(layout)) continue;
    lay_out(call, operand, layout);
    changed = true;
  }
  return changed;
}

bool Lowering::make_row_major(Call& call) {
  bool changed = false;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const Layout& layout = call.operand(i).layout;
    if (layout.is_dynamic() || layout.is_row_major()) continue;
    lay_out(call, i, layout.row_major());
    changed = true;
  }
  return changed;
}

std::string Lowering::by_adapted_kernel(Call& call, const od_kernel& kernel, size_t decision) {
  if (call.op->role == schema::Role::copy) return "adapting would take this very operator";
  Call adapted = call;
  if (!kernel_takes(kernel, call.type) && !widen(adapted, kernel))
    return fmt::format("no wider dtype can stand in for {}", name_of(call.type));

  // Each round changes one thing, the cheapest first. The bound ends wishes that go in circles.
  const bool is_strided = (kernel.flags & OD_KERNEL_STRIDED) != 0;
  bool tried_row_major = false;
  for (int round = 0;; ++round) {
    PreparedRef prepared = ask(kernel, adapted);
    if (prepared->refusal.empty()) {
      add_kernel_step(adapted, std::move(prepared), decision);
      break;
    }
    const bool changed =
        round < 6 && (grant_wishes(adapted, *prepared) || (is_strided && free_outputs(adapted)) ||
                      (!std::exchange(tried_row_major, true) && make_row_major(adapted)) ||
                      free_outputs(adapted));
    if (!changed) return round == 0 ? "no other layout is left to offer" : prepared->refusal;
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) deliver(adapted.outputs[i], call.outputs[i]);
  return {};
}

}  // namespace opdock::core
