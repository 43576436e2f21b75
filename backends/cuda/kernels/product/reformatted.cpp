#include "kernels/product/reformatted.hpp"

#include "kernels/movement/movement.hpp"
#include "kernels/planning/formats.hpp"

namespace opdock::gpu {
namespace {

/// That of the device's allocations, and so of packed copies and of the workspace.
constexpr uint64_t copy_alignment = 256;

void queue_copy(const sdk::Invocation& call, const od_operand& source, const od_operand& target) {
  const od_value argument = od_box_operand(&source);
  const od_operand* output = &target;
  const od_invocation raw{.struct_size = sizeof(od_invocation),
                          .arg_count = 1,
                          .args = &argument,
                          .output_count = 1,
                          .outputs = &output,
                          .device = call.raw()->device,
                          .stream = call.raw()->stream};
  const sdk::Invocation copy(&raw);
  prepare_copy(copy)->run(copy);
}

}  // namespace

// The name has the shape, since one that only repeats another along its filters would else share
// that one's copy.
Reformatted::Reformatted(Ints shape, bool channels_last)
    : strides_(dense_strides(shape, channels_last)),
      format_((channels_last ? "channels last " : "channels first ") + to_string(shape)) {}

std::optional<Reformatted> Reformatted::weight_for(sdk::Operand x, sdk::Operand weight) {
  std::optional<Reformatted> needed;
  for (const bool channels_last : {true, false}) {
    if (!has_format(x, channels_last)) continue;
    if (has_format(weight, channels_last) || weight.element_count() == 0) return {};
    needed = Reformatted(weight.shape(), channels_last);
  }
  return needed;
}

std::optional<Reformatted> Reformatted::channels_last(sdk::Operand x) {
  if (has_format(x, true) || x.element_count() == 0) return {};
  Reformatted copy(x.shape(), true);
  // The kernel's `pack` serves the weight alone.
  copy.may_be_packed_ = false;
  return copy;
}

od_operand Reformatted::described(sdk::Operand original) const {
  od_operand copy = *original.raw();
  copy.strides = strides_.data();
  copy.alignment = copy_alignment;
  return copy;
}

od_operand Reformatted::described_in(sdk::Operand original, sdk::Operand place) const {
  od_operand copy = described(original);
  copy.memory = place.raw()->memory;
  copy.offset = place.raw()->offset;
  return copy;
}

void Reformatted::reserve(sdk::Operand original, od_preparation& answer) {
  const auto bytes = static_cast<uint64_t>(original.element_count() * sdk::element_size(original));
  sdk::Preparation preparation(&answer);
  if (may_be_packed_ && original.is_constant()) {
    preparation.request_packing(original, format_, bytes);
    preparation.allow_unpacking();
    return;
  }
  workspace_offset_ = (answer.workspace_bytes + copy_alignment - 1) & ~(copy_alignment - 1);
  preparation.request_workspace(workspace_offset_ + bytes);
}

od_operand Reformatted::made_for(const sdk::Invocation& call, sdk::Operand original) const {
  od_operand copy = described(original);
  if (original.is_packed()) return copy;
  copy.memory = call.raw()->workspace;
  copy.offset = call.raw()->workspace_offset + workspace_offset_;
  queue_copy(call, *original.raw(), copy);
  return copy;
}

void Reformatted::pack(const sdk::Invocation& call) const {
  queue_copy(call, *call.operand(0).raw(), described_in(call.operand(0), call.output()));
}

void Reformatted::unpack(const sdk::Invocation& call) const {
  queue_copy(call, described_in(call.output(), call.operand(0)), *call.output().raw());
}

}  // namespace opdock::gpu
