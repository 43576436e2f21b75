#include "dispatch/program.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/log.hpp"
#include "dispatch/arena.hpp"
#include "dispatch/constants.hpp"

namespace opdock::core {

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

void Program::finish() {
  std::vector<bool> is_used(buffers.size());
  for (const Step& step : steps) {
    for (const uint32_t buffer : step.buffers()) is_used[buffer] = true;
    for (size_t i = 0; i < step.call.operand_count(); ++i)
      work_bytes = work_sum(work_bytes, step.call.operand(i).layout.known_byte_count());
    if (step.workspace != no_buffer)
      work_bytes = work_sum(work_bytes, buffers[step.workspace].bytes);
  }
  afford(work_bytes);
  std::vector<Buffer*> constants;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].kind != Buffer::Kind::constant) continue;
    if (is_used[i]) {
      constants.push_back(&buffers[i]);
    } else {
      buffers[i].storage = nullptr;
    }
  }
  place_constants(std::move(constants), threads);
  place_temporaries(*this);
}

}  // namespace opdock::core
