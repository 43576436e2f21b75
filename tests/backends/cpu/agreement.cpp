#include "agreement.hpp"

#include <doctest/doctest.h>

#include <cstring>

#include "coverage.hpp"

namespace opdock::test {
namespace {

/// An array on the cpu device, to be looked over after the call.
struct Resident {
  Array array;
  Tensor storage = array.storage_on(cpu());
  Tensor view = array.view_of(storage);
  bool is_output = false;

  bool is_intact() const {
    std::vector<std::byte> now = bytes_of(storage);
    if (is_output) {
      std::byte* bytes = now.data();
      const std::byte* before = array.bytes.data();
      const size_t size = size_of(array.dtype);
      for (const size_t place : array.places()) std::memcpy(bytes + place, before + place, size);
    }
    return same_bytes(now, array.bytes);
  }
};

bool decomposes(const Explanation& explanation, const std::string& op) {
  for (size_t i = 0; i < explanation.size(); ++i) {
    if (explanation[i].operator_name == op && explanation[i].route == OD_ROUTE_DECOMPOSITION)
      return true;
  }
  return false;
}

/// Empty if all is well.
std::string find_fault(const std::string& op, const std::vector<Argument>& args, Manner manner) {
  const Tensor expected = call(op, values_on(reference(), args), reference());
  std::vector<Resident> residents;
  std::vector<Value> values;
  Tensor out;
  for (const Argument& arg : args) {
    if (const auto* array = std::get_if<Array>(&arg)) {
      Resident& input = residents.emplace_back(Resident{*array});
      values.emplace_back(input.view);
      input.is_output = manner.in_place && !out && array->dtype == expected.dtype() &&
                        Ints(array->shape) == expected.shape();
      if (input.is_output) out = input.view;
    } else {
      values.push_back(std::get<Value>(arg));
    }
  }
  const DType dtype = residents.empty() ? expected.dtype() : residents[0].array.dtype;
  if (manner.output) {
    residents.push_back({Array(expected.dtype(), expected.shape().to_vector(), *manner.output)});
    residents.back().is_output = true;
    out = residents.back().view;
  }

  std::optional<Explanation> explanation;
  if (manner.planned) {
    Recorder recorder;
    const PlanInput input(recorder, residents.at(0).view);
    values[0] = input.recorded;
    const Plan plan = recorder.prepare({call(op, values)}, {.device = cpu()});
    explanation = plan.explain();
    plan.run({input.given});
    out = plan.run({input.given}, {out})[0];
  } else {
    explanation = Operator(op).explain(values, {out}, cpu());
    out = Operator(op)(values, {out}, cpu())[0];
  }

  if (has_kernel(op, dtype) && decomposes(*explanation, op)) {
    return "the kernel did not run:\n" + explanation->text();
  }
  for (const Resident& resident : residents) {
    if (!resident.is_intact()) return "a stray write changed " + resident.array.text();
  }
  return first_difference(op, args, expected, out);
}

std::string describe(const std::string& op, const std::vector<Argument>& args, Manner manner) {
  std::string text = op;
  for (const Argument& arg : args) {
    text += "\n  ";
    if (const auto* array = std::get_if<Array>(&arg)) {
      text += array->text();
      continue;
    }
    const od_value value = std::get<Value>(arg).boxed();
    switch (value.kind) {
      case OD_VALUE_INTS: text += to_string(Ints(value.as.ints, size_t{value.count})); break;
      case OD_VALUE_FLOAT: text += std::to_string(value.as.real); break;
      case OD_VALUE_DTYPE: text += name_of(static_cast<DType>(value.as.dtype)); break;
      case OD_VALUE_STRING: text += value.as.string; break;
      case OD_VALUE_NONE: text += "default"; break;
      default: text += std::to_string(value.as.integer);
    }
  }
  if (manner.output) text += "\n  into layout " + std::to_string(static_cast<int>(*manner.output));
  return text + (manner.in_place ? "\n  in place" : "") + (manner.planned ? "\n  in a plan" : "");
}

}  // namespace

Device cpu() {
  static const Device device = [] {
    set_fallback(Fallback::error);
    set_threads(3);
    return Device("cpu");
  }();
  return device;
}

void check_agreement(const std::string& op, const std::vector<Argument>& args, Manner manner) {
  std::string fault;
  try {
    fault = find_fault(op, args, manner);
  } catch (const Error& error) {
    fault = error.what();
  }
  CHECK_MESSAGE(fault.empty(), fault, ", in ", describe(op, args, manner));
}

PlanInput::PlanInput(Recorder& recorder, const Tensor& tensor) {
  const bool is_permuted = tensor.shape().size() == 4 && tensor.strides()[1] == 1;
  given = is_permuted ? call("permute", {tensor, Value(Shape{0, 2, 3, 1})}) : tensor;
  recorded = recorder.input("x", given.shape(), given.dtype());
  if (is_permuted) recorded = call("permute", {recorded, Value(Shape{0, 3, 1, 2})});
}

Manner random_manner() {
  if (random_integer(0, 2) == 0) return {};
  return {.output = random_choice(output_layouts)};
}

Value random_activation() {
  return random_choice(
      {"none", "relu", "relu", "relu6", "gelu", "gelu_tanh", "silu", "hard_swish"});
}

}  // namespace opdock::test
