// c/call.h: operators and calls.
#include <opdock/c/call.h>

#include "api/bools.hpp"
#include "base/settings.hpp"
#include "calls/inspection.hpp"
#include "eager/eager.hpp"
#include "plugins/catalog.hpp"
#include "plugins/choice.hpp"
#include "program/explanation.hpp"

using namespace opdock::core;

namespace {

[[noreturn]] void refuse_room(const Operator& op, size_t room) {
  refuse("{}: it has {} outputs, but there is room for {}", op.name, op.outputs.size(), room);
}

inline Request make_request(const od_operator* handle, od_device* device, const od_value* args,
                            uint32_t arg_count, std::span<od_tensor*> results) {
  const auto& op = static_cast<const Operator&>(required(handle, "the operator"));
  if (results.size() != op.outputs.size()) refuse_room(op, results.size());
  Request request{op,
                  device_if_given(device),
                  listed(args, arg_count, "args"),
                  results,
                  process_threads.load(std::memory_order_relaxed),
                  process_fallback.load(std::memory_order_relaxed)};
  if (request.threads == 0 || threads_have_settings.load(std::memory_order_relaxed)) {
    request.threads = resolve_threads();
    request.fallback = resolve_fallback();
  }
  return request;
}

inline void submit(const Request& request) {
  dispatch_intercepted(request, dispatch_with_normalized_bools);
}

}  // namespace

od_status* od_operator_find(const char* name, const od_operator** op) {
  return guard([&] { required(op, "the result") = &find_operator(name); });
}

od_status* od_operator_find_once(const char* name, const od_operator** cache) {
  return guard([&] {
    // Written only while NULL, so that whoever has seen it set may read it plainly.
    const std::atomic_ref<const od_operator*> shared(required(cache, "the cache"));
    const od_operator* seen = shared.load();
    if (seen == nullptr) shared.compare_exchange_strong(seen, &find_operator(name));
  });
}

od_status* od_operator_list(const od_operator** ops, uint32_t capacity, uint32_t* count) {
  return guard([&] { hand_over_list(Registry::instance().all(), ops, capacity, count); });
}

const char* od_operator_name(const od_operator* op) {
  return op != nullptr ? static_cast<const Operator*>(op)->name.c_str() : "";
}

const char* od_operator_schema(const od_operator* op) {
  return op != nullptr ? static_cast<const Operator*>(op)->json.c_str() : "";
}

uint32_t od_operator_output_count(const od_operator* op) {
  return op != nullptr ? static_cast<uint32_t>(static_cast<const Operator*>(op)->outputs.size())
                       : 0;
}

od_status* od_call(const od_operator* op, od_device* device, const od_value* args,
                   uint32_t arg_count, od_tensor** results, uint32_t result_count) {
  return guard([&] {
    submit(make_request(op, device, args, arg_count, listed(results, result_count, "results")));
  });
}

od_status* od_call_with(const od_settings* settings, const od_operator* op, od_device* device,
                        const od_value* args, uint32_t arg_count, od_tensor** results,
                        uint32_t result_count) {
  return guard([&] {
    const od_settings own = read_sized(settings, sizeof(uint32_t), "od_settings");
    Request request =
        make_request(op, device, args, arg_count, listed(results, result_count, "results"));
    request.threads = resolve_threads(own.threads);
    request.fallback = resolve_fallback(own.fallback);
    submit(request);
  });
}

od_status* od_call_inspect(const od_operator* op, const od_value* args, uint32_t arg_count,
                           od_call_visitor* visitor, void* context) {
  return guard([&] {
    const Call call = inspect(static_cast<const Operator&>(required(op, "the operator")),
                              listed(args, arg_count, "args"));
    const BoxedCall boxed(call);
    check(required(visitor, "the visitor")(context, &boxed.invocation), "");
  });
}

od_status* od_call_explain(const od_operator* op, od_device* device, const od_value* args,
                           uint32_t arg_count, od_tensor* const* results, uint32_t result_count,
                           od_explanation** explanation) {
  return guard([&] {
    od_explanation*& place = required(explanation, "the explanation");
    std::vector<od_tensor*> targets(od_operator_output_count(op));
    if (results != nullptr && result_count != 0) targets.assign(results, results + result_count);
    place = new od_explanation(explain(make_request(op, device, args, arg_count, targets)));
  });
}
