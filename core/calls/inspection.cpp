#include "calls/inspection.hpp"

#include "base/status.hpp"
#include "calls/inference.hpp"

namespace opdock::core {

Call inspect(const Operator& op, std::span<const od_value> args) {
  if (op.kind == schema::Kind::view) refuse("{}: it is a view, which no kernel sees", op.name);
  Call call = bind_call(op, args, [](const Tensor& tensor) { return Value{tensor.layout()}; });
  for (const Call::Input& input : call.inputs) {
    if (!input.number && input.value.layout.dtype() == call.input_dtype(input)) continue;
    refuse("{}: a kernel would see a converted copy of '{}'; pass a tensor of {}", op.name,
           op.args[input.arg].name, name_of(call.input_dtype(input)));
  }
  Layouts results;
  infer(call, results);
  return call;
}

}  // namespace opdock::core
