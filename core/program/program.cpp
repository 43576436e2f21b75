#include "program/program.hpp"

#include <fmt/format.h>

#include <boost/unordered/unordered_flat_set.hpp>

#include "base/limits.hpp"
#include "base/log.hpp"

namespace opdock::core {
namespace {

/// Gives the bytes of the copies that are the program's own.
uint64_t place_used_constants(Program& program) {
  const std::vector<bool> is_used = program.used_buffers();
  std::vector<Buffer*> buffers;
  std::vector<ConstantUse> uses;
  for (size_t i = 0; i < program.buffers.size(); ++i) {
    Buffer& buffer = program.buffers[i];
    if (buffer.kind != Buffer::Kind::constant) continue;
    ConstantPart part{std::move(buffer.storage), buffer.offset, buffer.bytes};
    if (!is_used[i]) continue;
    buffers.push_back(&buffer);
    uses.push_back({std::move(part), buffer.device, buffer.packing.get()});
  }
  Placement placement = place_constants(uses, program.constancy, program.threads);
  for (size_t i = 0; i < uses.size(); ++i) {
    buffers[i]->storage = std::move(uses[i].part.storage);
    buffers[i]->offset = uses[i].part.offset;
    buffers[i]->bytes = uses[i].part.bytes;
    buffers[i]->packing = nullptr;
  }
  program.watched = std::move(placement.watched);
  return placement.own_bytes;
}

uint64_t bytes_of_steps(const Program& program) {
  // A frame boxes each operand once more.
  constexpr uint64_t operand_bytes = sizeof(Value) + sizeof(od_operand);
  uint64_t bytes = program.steps.capacity() * sizeof(Step) +
                   program.buffers.capacity() * sizeof(Buffer) +
                   program.decisions.capacity() * sizeof(Decision);
  boost::unordered_flat_set<const PreparedKernel*> counted;
  for (const Step& step : program.steps) {
    bytes += step.call.operand_count() * operand_bytes;
    if (step.kernel && counted.insert(step.kernel.get()).second)
      bytes = work_sum(bytes, step.kernel->prepared_bytes);
  }
  return bytes;
}

}  // namespace

Step::Step(Kind its_kind, Device* its_device, const Call& its_call, size_t its_decision,
           PreparedRef its_kernel)
    : kind(its_kind),
      device(its_device),
      call(its_call),
      decision(its_decision),
      kernel(std::move(its_kernel)) {}

InlineVector<uint32_t, 8> Step::buffers() const {
  InlineVector<uint32_t, 8> used;
  used.reserve(call.operand_count() + 1);
  for (size_t i = 0; i < call.operand_count(); ++i) used.push_back(call.operand(i).buffer);
  if (workspace != no_buffer) used.push_back(workspace);
  return used;
}

bool Step::updates_in_place() const {
  if (!kernel || !kernel->updates_in_place || loop != 0) return false;
  const Value& first = call.inputs[0].value;
  const auto reads_it_too = [&](const Call::Input& input) {
    return input.value.buffer == first.buffer;
  };
  return first.walks_like(call.outputs[0]) && std::ranges::count_if(call.inputs, reads_it_too) == 1;
}

void Program::apply(od_fallback policy) const {
  if (policy == OD_FALLBACK_ALLOW) return;
  for (const Decision& decision : decisions) {
    if (decision.route != OD_ROUTE_HOST) continue;
    const std::string what =
        fmt::format("{}{}{}({}) cannot run on {} ({})", decision.label,
                    decision.label.empty() ? "" : ": ", decision.op->name,
                    decision.signature.text(), device->name(), fmt::join(decision.reasons, "; "));
    if (policy == OD_FALLBACK_ERROR) {
      fail(OD_UNSUPPORTED,
           "{}, and the fallback policy is 'error'; allow the fallback or choose another device",
           what);
    }
    warn_once(decision.op->name + " " + device->name(),
              fmt::format("{}, so it runs on {}; the fallback policy 'allow' silences this", what,
                          decision.device->name()));
  }
}

bool Program::prepare_again(Step& step) const {
  if (step.call.op == nullptr || step.call.has_dynamic_output()) return false;
  const PreparedKernel& before = *step.kernel;
  const auto is_its_kernel = [&](const od_kernel& kernel) { return &kernel == &before.kernel; };
  if (std::ranges::none_of(step.device->kernels(step.call.op->name), is_its_kernel)) return false;
  Call call = step.call;
  for (Call::Input& input : call.inputs) input.value.flags &= ~uint32_t{OD_OPERAND_PACKED};
  PreparedRef after = offer(*step.device, before.kernel, call, threads);
  if (!after->refusal.empty() || after->workspace_bytes > before.workspace_bytes ||
      after->packings != before.packings)
    return false;
  step.kernel = std::move(after);
  return true;
}

std::vector<bool> Program::used_buffers() const {
  std::vector<bool> is_used(buffers.size());
  for (const Step& step : steps) {
    for (const uint32_t buffer : step.buffers()) is_used[buffer] = true;
  }
  return is_used;
}

void Program::finish() {
  for (const Step& step : steps) {
    uint64_t bytes = step.workspace != no_buffer ? buffers[step.workspace].bytes : 0;
    for (size_t i = 0; i < step.call.operand_count(); ++i)
      bytes = work_sum(bytes, step.call.operand(i).layout.known_byte_count());
    work_bytes = work_sum(work_bytes, work_product(bytes, step.rounds));
    launch_count = work_sum(launch_count, static_cast<uint64_t>(step.rounds));
  }
  afford(work_bytes);
  held_bytes = work_sum(bytes_of_steps(*this), place_used_constants(*this));
}

}  // namespace opdock::core
