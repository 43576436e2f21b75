#include "dispatch/arena.hpp"

#include "dispatch/housing.hpp"

namespace opdock::core {
namespace {

constexpr uint32_t no_tenant = UINT32_MAX;

/// Finds the tenants of one device's arena. Temporaries that overwrite each other are one tenant.
class Lifetimes {
 public:
  Lifetimes(const Program& program, const Device& device)
      : tenant_of(program.buffers.size(), no_tenant),
        program_(program),
        device_(device),
        last_uses_(program.buffers.size()) {
    for (uint32_t now = 0; now < program.steps.size(); ++now) {
      for (const uint32_t buffer : program.steps[now].buffers()) last_uses_[buffer] = now;
    }
    tenants.reserve(program.steps.size());
    for (uint32_t now = 0; now < program.steps.size(); ++now) add_step(now);
  }

  std::vector<Tenant> tenants;
  /// By buffer.
  std::vector<uint32_t> tenant_of;

 private:
  bool lacks_tenant(uint32_t index) const {
    const Buffer& buffer = program_.buffers[index];
    return tenant_of[index] == no_tenant && buffer.kind == Buffer::Kind::temporary &&
           buffer.device == &device_ && buffer.bytes != 0;
  }

  uint64_t padded_size(uint32_t buffer) const {
    const uint64_t alignment = device_.info().alignment;
    return (program_.buffers[buffer].bytes + alignment - 1) & ~(alignment - 1);
  }

  /// The tenant of an input that this step reads for the last time, and only where it writes.
  uint32_t dying_tenant(const Call& call, uint32_t now) const {
    const Value& output = call.outputs[0];
    for (const Call::Input& candidate : call.inputs) {
      const uint32_t buffer = candidate.value.buffer;
      if (tenant_of[buffer] == no_tenant || last_uses_[buffer] != now ||
          padded_size(buffer) != padded_size(output.buffer))
        continue;
      const auto is_unharmed = [&](const Call::Input& input) {
        return input.value.buffer != buffer || (input.value.offset == output.offset &&
                                                input.value.layout.walks_like(output.layout));
      };
      if (std::ranges::all_of(call.inputs, is_unharmed)) return tenant_of[buffer];
    }
    return no_tenant;
  }

  void add_step(uint32_t now) {
    const Step& step = program_.steps[now];
    if (step.may_overwrite_input && step.call.outputs.size() == 1) {
      const uint32_t output = step.call.outputs[0].buffer;
      const uint32_t tenant = lacks_tenant(output) ? dying_tenant(step.call, now) : no_tenant;
      if (tenant != no_tenant) {
        tenant_of[output] = tenant;
        tenants[tenant].last = last_uses_[output];
      }
    }
    for (const uint32_t buffer : step.buffers()) {
      if (!lacks_tenant(buffer)) continue;
      tenant_of[buffer] = static_cast<uint32_t>(tenants.size());
      tenants.push_back({padded_size(buffer), now, last_uses_[buffer]});
    }
  }

  const Program& program_;
  const Device& device_;
  std::vector<uint32_t> last_uses_;
};

}  // namespace

void place_temporaries(Program& program) {
  InlineVector<Device*, 2> devices;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind == Buffer::Kind::temporary && std::ranges::count(devices, buffer.device) == 0)
      devices.push_back(buffer.device);
  }
  for (Device* device : devices) {
    Lifetimes lifetimes(program, *device);
    if (lifetimes.tenants.empty()) continue;
    program.arenas.push_back({device, house(lifetimes.tenants)});
    for (size_t i = 0; i < program.buffers.size(); ++i) {
      if (const uint32_t tenant = lifetimes.tenant_of[i]; tenant != no_tenant)
        program.buffers[i].offset = lifetimes.tenants[tenant].offset;
    }
  }
}

}  // namespace opdock::core
