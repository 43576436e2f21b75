#include "support/difference.hpp"

#include <cmath>
#include <cstring>
#include <set>
#include <sstream>

#include "support/schema_entry.hpp"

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

}  // namespace

Device reference() {
  static const Device device("reference");
  return device;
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

}  // namespace opdock::test
