#include "agreement.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <set>
#include <sstream>

#include "coverage.hpp"
#include "schema_entry.hpp"

namespace opdock::test {
namespace {

struct Precision {
  double epsilon;
  double smallest_normal;
};

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {0x1p-10, 0x1p-14};
    case DType::bf16: return {0x1p-7, 0x1p-126};
    case DType::f32: return {0x1p-23, 0x1p-126};
    default: return {0x1p-52, 0x1p-1022};
  }
}

bool same_bytes(const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

std::vector<Value> values_on(Device device, const std::vector<Argument>& args) {
  std::vector<Value> values;
  values.reserve(args.size());
  for (const Argument& arg : args) {
    const auto* array = std::get_if<Array>(&arg);
    values.push_back(array != nullptr ? Value(array->on(device)) : std::get<Value>(arg));
  }
  return values;
}

/// The operator applied to the magnitudes of its arguments, in f64.
std::vector<double> sizes_of_terms(const std::string& op, const std::vector<Argument>& args) {
  std::vector<Value> values = values_on(reference(), args);
  for (Value& value : values) {
    const od_value boxed = value.boxed();
    if (boxed.kind == OD_VALUE_TENSOR) value = call("abs", {call("cast", {value, DType::f64})});
    if (boxed.kind == OD_VALUE_FLOAT) value = std::abs(boxed.as.real);
  }
  return call(op, values).values<double>();
}

/// Empty if the results agree.
std::string first_difference(const std::string& op, const std::vector<Argument>& args,
                             const Tensor& expected, const Tensor& actual) {
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape()) {
    return "the result has another dtype or shape";
  }
  const std::vector<std::byte> wanted_bytes = bytes_of(expected);
  const std::vector<std::byte> found_bytes = bytes_of(actual);
  if (same_bytes(wanted_bytes, found_bytes)) return "";

  static const std::set<std::string> may_give_either_zero{"maximum", "minimum", "relu",
                                                          "max",     "min",     "max_pool"};
  const DType dtype = expected.dtype();
  const SchemaEntry& entry = schema_entry(op);
  const std::string& scale = entry.tolerance_scale;
  const bool keeps_zero_sign = scale.empty() && !may_give_either_zero.contains(op);
  const Precision precision = precision_of(dtype);
  const double tolerance = scale.empty() ? 0 : entry.epsilons.at(dtype) * precision.epsilon;
  const double least_scale = scale == "unit" ? 1 : precision.smallest_normal;
  const bool by_terms = scale == "terms" && is_float(dtype);
  const std::vector<double> terms = by_terms ? sizes_of_terms(op, args) : std::vector<double>();

  const size_t size = size_of(dtype);
  const std::byte* wanted_place = wanted_bytes.data();
  const std::byte* found_place = found_bytes.data();
  for (size_t i = 0, count = wanted_bytes.size() / size; i < count;
       ++i, wanted_place += size, found_place += size) {
    if (std::memcmp(wanted_place, found_place, size) == 0) continue;
    const double wanted = value_at(wanted_place, dtype);
    const double found = value_at(found_place, dtype);
    if (std::isnan(wanted) && std::isnan(found)) continue;
    const double allowed =
        tolerance * std::max(by_terms ? terms[i] : std::abs(wanted), least_scale);
    if (is_float(dtype) && !keeps_zero_sign && std::isfinite(wanted) &&
        std::abs(found - wanted) <= allowed) {
      continue;
    }
    std::ostringstream text;
    text.precision(17);
    text << "element " << i << " is " << found << ", not " << wanted << " within " << allowed;
    return text.str();
  }
  return "";
}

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
    const Tensor input = residents.at(0).view;
    Recorder recorder;
    values[0] = recorder.input("x", input.shape(), input.dtype());
    const Plan plan = recorder.prepare({call(op, values)}, {.device = cpu()});
    explanation = plan.explain();
    plan.run({input});
    out = plan.run({input}, {out})[0];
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

Device reference() {
  static const Device device("reference");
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

Manner random_manner() {
  if (random_integer(0, 2) == 0) return {};
  return {.output = random_choice(output_layouts)};
}

}  // namespace opdock::test
