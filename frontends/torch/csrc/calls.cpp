#include "calls.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/SmallVector.h>

namespace opdock::pytorch {

std::vector<HostRoute> host_routes(const Explanation& explanation) {
  std::vector<HostRoute> routes;
  for (size_t i = 0; i < explanation.size(); ++i) {
    const od_decision& decision = explanation[i];
    if (decision.route != OD_ROUTE_HOST) continue;
    routes.push_back({std::string("opdock::") + decision.operator_name, decision.reasons});
  }
  return routes;
}

void note_fallback(const HostRoute& route) {
  c10::Stack stack{route.op, route.reason};
  c10::Dispatcher::singleton().findSchemaOrThrow("opdock::note_fallback", "").callBoxed(stack);
}

void run(Operator op, Device device, List<Argument> arguments, std::span<Tensor> results) {
  c10::SmallVector<od_value, 16> boxed;
  for (const Argument& argument : arguments) boxed.push_back(argument.boxed);
  c10::SmallVector<od_tensor*, 4> slots;
  for (const Tensor& result : results) slots.push_back(result.raw());
  const auto slot_count = static_cast<uint32_t>(slots.size());
  const auto attempt = [&](od_fallback policy) {
    const od_settings settings{sizeof(od_settings), static_cast<uint32_t>(at::get_num_threads()),
                               policy};
    return od_call_with(&settings, op.raw(), device.raw(), boxed.data(), arguments.count(),
                        slots.data(), slot_count);
  };

  // Forbidding the host is how this learns of a fallback, at no cost to the calls without one.
  od_status* status = attempt(OD_FALLBACK_ERROR);
  if (od_status_code(status) == OD_UNSUPPORTED) {
    od_status_free(status);
    const Explanation explanation(
        detail::result_of<od_explanation*>(od_call_explain, op.raw(), device.raw(), boxed.data(),
                                           arguments.count(), slots.data(), slot_count));
    for (const HostRoute& route : host_routes(explanation)) note_fallback(route);
    status = attempt(OD_FALLBACK_ALLOW);
  }
  check(status);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) results[i] = Tensor::adopt(slots[i]);
  }
}

Tensor run(Operator op, List<Argument> arguments, Tensor target, Device device) {
  run(op, device, arguments, {&target, 1});
  return target;
}

Tensor reshaped(const Tensor& value, Ints shape) {
  return value.shape() == shape ? value : call<"reshape">(value, shape);
}

Tensor expanded(const Tensor& value, Ints shape) {
  return value.shape() == shape ? value : call<"expand">(value, shape);
}

Tensor converted(const Tensor& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  // From a float to a narrow integer opdock saturates, where PyTorch wraps.
  if (is_float(value.dtype()) && is_integer(dtype) && size_of(dtype) < 4)
    return call<"cast">(call<"cast">(value, DType::i32), dtype);
  return call<"cast">(value, dtype);
}

}  // namespace opdock::pytorch
