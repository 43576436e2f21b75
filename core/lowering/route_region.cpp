// Route 3: a region of one call. Also the step of any region.
#include "base/limits.hpp"
#include "calls/subgraph.hpp"
#include "lowering/lowering.hpp"
#include "tensor/transfer.hpp"

namespace opdock::core {

void Lowering::show_constants(Call& call) {
  const uint64_t most_bytes = device_->compiler()->table().max_value_bytes;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Value& value = call.inputs[i].value;
    const uint64_t bytes = value.layout.byte_count();
    if (!is_constant(value) || bytes == 0 || bytes > most_bytes) continue;
    afford(bytes);
    const Buffer& buffer = program_.buffers[value.buffer];
    std::string values(bytes, '\0');
    read_tensor(Tensor(value.layout, buffer.storage, buffer.offset + value.offset),
                reinterpret_cast<std::byte*>(values.data()));
    call.region->show_values(i, std::move(values));
    // The compiled region holds them now, so its operand needs no memory. The layout must stay
    // where it is, since the region points to its extents.
    const Value blank = add_buffer({Buffer::Kind::temporary, device_}, value.layout);
    value.buffer = blank.buffer;
    value.offset = 0;
    value.buffer_alignment = blank.buffer_alignment;
    value.flags = 0;
  }
}

std::string Lowering::add_region_step(Call& call, size_t decision, bool may_copy) {
  show_constants(call);
  const od_kernel& kernel = device_->compiler()->kernel();
  PreparedRef prepared = ask(kernel, call);
  if (prepared->refusal.empty()) {
    add_kernel_step(call, std::move(prepared), decision);
    return {};
  }
  // Copies that the plugin has not asked for could cost more than the region saves.
  const auto needs_a_copy = [&](const PreparedKernel::Wish& wish) {
    const Value& operand = call.operand(wish.operand);
    return !operand.is_free() && !operand.layout.walks_like(wish.layout);
  };
  const bool wants_copies = (kernel.flags & OD_KERNEL_STRIDED) == 0 ||
                            std::ranges::any_of(prepared->wishes, needs_a_copy);
  if (may_copy && wants_copies && by_adapted_kernel(call, kernel, decision).empty()) return {};
  return prepared->refusal;
}

std::string Lowering::by_region(Call& call, const od_kernel& claimable, size_t decision) {
  if (call.has_dynamic_output()) return "the size of its result depends on the data";
  Call adapted = call;
  if (!kernel_takes(claimable, call.type) && !widen(adapted, claimable))
    return fmt::format("it does not take {}", name_of(call.type));
  if (std::string refusal = refusal_by_table(claimable, adapted); !refusal.empty()) return refusal;

  // The region's tensors are the operands without their repeats, and the node has windows on them.
  Subgraph region(*device_);
  Call real = region_call(region);
  real.outputs = adapted.outputs;
  Call shown = adapted;
  for (Call::Input& input : shown.inputs) {
    const Layout compact = input.value.layout.unbroadcast();
    real.inputs.push_back({0, input.value.viewed_as(compact)});
    input.value = {.layout = compact.row_major().broadcast_to(input.value.layout.shape()),
                   .buffer_alignment = size_of(compact.dtype()),
                   .flags = input.value.flags};
  }
  for (Value& output : shown.outputs) output = {output.layout.row_major()};
  BoxedCall boxed(shown);
  boxed.invocation.threads = program_.threads;
  boxed.invocation.device = device_->info().handle;
  region.add_node(call.op->name.c_str(), &boxed.invocation, claimable.data);
  for (const Call::Input& input : real.inputs)
    region.read(region.add_input(input.value.layout, input.value.flags));
  std::vector<uint32_t> outputs;
  outputs.reserve(shown.outputs.size());
  for (const Value& output : shown.outputs) outputs.push_back(region.add_output(output.layout, 0));
  region.seal(std::move(outputs));
  if (region.claims()[0] == 0) return "the plugin did not claim it";

  const bool may_copy = call.op->role != schema::Role::copy;
  if (std::string refusal = add_region_step(real, decision, may_copy); !refusal.empty())
    return refusal;
  for (size_t i = 0; i < call.outputs.size(); ++i) deliver(real.outputs[i], call.outputs[i]);
  return {};
}

}  // namespace opdock::core
