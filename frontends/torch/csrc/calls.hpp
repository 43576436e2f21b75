// Calls of opdock's operators, with PyTorch's thread count and under this bridge's fallback policy.
#pragma once

#include <algorithm>
#include <opdock/cpp/call.hpp>
#include <span>
#include <string>
#include <vector>

namespace opdock::pytorch {

/// An argument of a call. It keeps a tensor alive, and borrows a list or a string.
struct Argument {
  Argument() = default;
  Argument(Tensor given) : tensor(std::move(given)), boxed(od_box_tensor(tensor.raw())) {}
  Argument(Number auto number) : boxed(box(number)) {}
  Argument(DType dtype) : boxed(box(dtype)) {}
  Argument(Ints values) : boxed(od_box_ints(values.data(), values.count())) {}
  Argument(const char* text) : boxed(od_box_string(text)) {}
  Argument(const Inputs& tensors) : boxed(tensors.boxed()) {}

  /// False for anything but a tensor.
  Tensor tensor;
  od_value boxed = od_box_none();
};

/// An operator's name as a template argument, so that each is looked up once.
template <size_t size>
struct Name {
  constexpr Name(const char (&name)[size]) { std::copy_n(name, size, text); }
  char text[size]{};
};

template <Name name>
Operator operator_named() {
  static const Operator op(name.text);
  return op;
}

/// A call that opdock can make only on the host.
struct HostRoute {
  std::string op;
  std::string reason;
};
std::vector<HostRoute> host_routes(const Explanation& explanation);
/// Counts the call, and warns or throws as the policy says.
void note_fallback(const HostRoute& route);

/// As od_call: tensors in `results` are written to, and the others are made.
void run(Operator op, Device device, List<Argument> arguments, std::span<Tensor> results);

/// For an operator with one result. Without a `device`, it is that of the tensors.
Tensor run(Operator op, List<Argument> arguments, Tensor target = {}, Device device = {});

template <Name name, class... Arguments>
Tensor call(const Arguments&... arguments) {
  return run(operator_named<name>(), {Argument(arguments)...});
}

template <Name name, class... Arguments>
void call_into(const Tensor& target, const Arguments&... arguments) {
  run(operator_named<name>(), {Argument(arguments)...}, target);
}

/// These three make no call where it would change nothing.
Tensor reshaped(const Tensor& value, Ints shape);
Tensor expanded(const Tensor& value, Ints shape);
Tensor converted(const Tensor& value, DType dtype);

}  // namespace opdock::pytorch
