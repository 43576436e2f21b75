#include "kernels/product/weight_format.hpp"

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
ReformattedWeight::ReformattedWeight(Ints shape, bool channels_last)
    : strides_(dense_strides(shape, channels_last)),
      format_((channels_last ? "channels last " : "channels first ") + to_string(shape)) {}

std::optional<ReformattedWeight> ReformattedWeight::if_needed(const sdk::ConvArgs& args) {
  std::optional<ReformattedWeight> needed;
  for (const bool channels_last : {true, false}) {
    if (!has_format(args.x(), channels_last)) continue;
    if (has_format(args.weight(), channels_last) || args.weight().element_count() == 0) return {};
    needed = ReformattedWeight(args.weight().shape(), channels_last);
  }
  return needed;
}

od_operand ReformattedWeight::described(sdk::Operand weight) const {
  od_operand copy = *weight.raw();
  copy.strides = strides_.data();
  copy.alignment = copy_alignment;
  return copy;
}

od_operand ReformattedWeight::described_in(sdk::Operand weight, sdk::Operand place) const {
  od_operand copy = described(weight);
  copy.memory = place.raw()->memory;
  copy.offset = place.raw()->offset;
  return copy;
}

void ReformattedWeight::reserve(sdk::Operand weight, od_preparation& answer) {
  const auto bytes = static_cast<uint64_t>(weight.element_count() * sdk::element_size(weight));
  sdk::Preparation preparation(&answer);
  if (weight.is_constant()) {
    preparation.request_packing(weight, format_, bytes);
    preparation.allow_unpacking();
    return;
  }
  workspace_offset_ = (answer.workspace_bytes + copy_alignment - 1) & ~(copy_alignment - 1);
  preparation.request_workspace(workspace_offset_ + bytes);
}

od_operand ReformattedWeight::made_for(const sdk::ConvArgs& args) const {
  od_operand copy = described(args.weight());
  if (args.weight().is_packed()) return copy;
  copy.memory = args.raw()->workspace;
  copy.offset = args.raw()->workspace_offset + workspace_offset_;
  queue_copy(args, *args.weight().raw(), copy);
  return copy;
}

void ReformattedWeight::pack(const sdk::Invocation& call) const {
  queue_copy(call, *call.operand(0).raw(), described_in(call.operand(0), call.output()));
}

void ReformattedWeight::unpack(const sdk::Invocation& call) const {
  queue_copy(call, described_in(call.output(), call.operand(0)), *call.output().raw());
}

}  // namespace opdock::gpu
