#include "runtime/scoped_kernel.hpp"

#include <memory>

#include "runtime/cards.hpp"
#include "runtime/errors.hpp"
#include "runtime/profiler_range.hpp"

namespace opdock::gpu {
namespace {

/// The state of a scoped kernel that is prepared. Any other has the inner od_kernel as its state.
struct State {
  const od_kernel& inner;
  od_device_handle device;
  const void* inner_state;
};

template <class Call>
od_status* forward(od_device_handle device, Call call) {
  od_status* outcome = nullptr;
  od_status* failure = guard_on_card(device, [&](Card&) { outcome = call(); });
  return failure != nullptr ? failure : outcome;
}

od_status* run_direct(const void* state, const od_invocation* call) {
  const auto& inner = *static_cast<const od_kernel*>(state);
  const ProfilerRange range(inner.operator_name);
  return forward(call->device, [&] { return inner.run(inner.data, call); });
}

od_status* prepare(const od_invocation* signature, od_preparation* preparation) {
  const auto& inner = *static_cast<const od_kernel*>(preparation->state);
  return forward(signature->device, [&] {
    auto state = std::make_unique<State>(State{inner, signature->device, nullptr});
    preparation->state = inner.data;
    od_status* outcome = inner.prepare(signature, preparation);
    state->inner_state = preparation->state;
    if (outcome == nullptr) preparation->state = state.release();
    return outcome;
  });
}

od_status* run_prepared(const void* state, const od_invocation* call) {
  const auto& own = *static_cast<const State*>(state);
  const ProfilerRange range(own.inner.operator_name);
  return forward(call->device, [&] { return own.inner.run(own.inner_state, call); });
}

od_status* pack(const void* state, const char* format, const od_invocation* call) {
  const auto& own = *static_cast<const State*>(state);
  return forward(call->device, [&] { return own.inner.pack(own.inner_state, format, call); });
}

od_status* unpack(const void* state, const char* format, const od_invocation* call) {
  const auto& own = *static_cast<const State*>(state);
  return forward(call->device, [&] { return own.inner.unpack(own.inner_state, format, call); });
}

void release(const void* state) {
  const std::unique_ptr<const State> own(static_cast<const State*>(state));
  if (own->inner.release == nullptr) return;
  guard_quietly_on_card(own->device, [&](Card&) { own->inner.release(own->inner_state); });
}

}  // namespace

od_kernel scoped(const od_kernel& inner) {
  od_kernel outer = inner;
  outer.data = &inner;
  outer.run = run_direct;
  if (inner.prepare == nullptr) return outer;
  outer.run = run_prepared;
  outer.prepare = prepare;
  outer.release = release;
  if (inner.pack != nullptr) outer.pack = pack;
  if (inner.unpack != nullptr) outer.unpack = unpack;
  return outer;
}

}  // namespace opdock::gpu
