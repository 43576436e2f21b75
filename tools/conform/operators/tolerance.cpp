#include "conform/operators/tolerance.hpp"

#include <cmath>
#include <cstring>
#include <limits>

namespace opdock::conform {

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {0x1p-10, 0x1p-14, 65504};
    case DType::bf16: return {0x1p-7, 0x1p-126, 0x1.fep127};
    case DType::f32: return {0x1p-23, 0x1p-126, std::numeric_limits<float>::max()};
    default: return {0x1p-52, 0x1p-1022, std::numeric_limits<double>::max()};
  }
}

std::vector<double> sizes_of_terms(const schema::Operator& op, std::vector<Value> args,
                                   size_t output, Device reference) {
  const auto magnitudes = [&](const Value& tensor) {
    // Where the operator can, so that the terms of halves do not overflow.
    for (const DType wide : {DType::f64, DType::f32}) {
      if (op.takes(wide)) return call("abs", {call("cast", {tensor, wide})});
    }
    return call("abs", {tensor});
  };
  for (size_t i = 0; i < args.size(); ++i) {
    const od_value boxed = args[i].boxed();
    if (boxed.kind == OD_VALUE_FLOAT) args[i] = std::abs(boxed.as.real);
    if (op.args[i].type == schema::Type::choice && op.tolerance &&
        op.tolerance->scale == schema::Tolerance::Scale::plain_terms)
      args[i] = int64_t{0};
    if (op.args[i].dtype) continue;
    if (boxed.kind == OD_VALUE_TENSOR) args[i] = magnitudes(args[i]);
    if (boxed.kind != OD_VALUE_TENSORS) continue;
    std::vector<Tensor> parts;
    parts.reserve(boxed.count);
    for (od_tensor* part : std::span(boxed.as.tensors, boxed.count))
      parts.push_back(magnitudes(Tensor::share(part)));
    args[i] = parts;
  }
  return call("cast", {Operator(op.name)(args, {}, reference)[output], DType::f64})
      .values<double>();
}

std::optional<Difference> find_difference(const schema::Operator& op, DType dtype,
                                          const Bytes& expected, const Bytes& actual,
                                          const std::function<std::vector<double>()>& terms) {
  if (expected.empty() || std::memcmp(expected.data(), actual.data(), expected.size()) == 0)
    return std::nullopt;
  using Scale = schema::Tolerance::Scale;
  const schema::Tolerance tolerance = op.tolerance.value_or(schema::Tolerance());
  const Precision precision = precision_of(dtype);
  const auto epsilons = tolerance.epsilons.find(dtype);
  const bool is_exact = epsilons == tolerance.epsilons.end();
  const double share = is_exact ? 0 : epsilons->second * precision.epsilon;
  double least_scale = tolerance.scale == Scale::unit ? 1 : precision.smallest_normal;
  const bool goes_by_terms =
      tolerance.scale == Scale::terms || tolerance.scale == Scale::plain_terms;
  std::vector<double> sizes;

  std::optional<Difference> difference;
  const size_t size = size_of(dtype);
  for (size_t place = 0; tolerance.scale == Scale::largest && place < expected.size();
       place += size) {
    const double magnitude = std::abs(number_at(&expected[place], dtype));
    if (std::isfinite(magnitude)) least_scale = std::max(least_scale, magnitude);
  }
  for (size_t i = 0; i < expected.size() / size; ++i) {
    if (std::memcmp(&expected[i * size], &actual[i * size], size) == 0) continue;
    double allowed = 0;
    if (is_float(dtype)) {
      const double wanted = number_at(&expected[i * size], dtype);
      const double found = number_at(&actual[i * size], dtype);
      if (std::isnan(wanted) && std::isnan(found)) continue;
      if (std::isfinite(wanted) && (!is_exact || op.either_zero)) {
        const double error = std::abs(found - wanted);
        allowed = share * std::max(std::abs(wanted), least_scale);
        // The terms are never smaller than the result, and cost a second run of the reference.
        if (error > allowed && !is_exact && goes_by_terms) {
          if (sizes.empty()) sizes = terms();
          allowed = std::max(allowed, share * std::abs(sizes[i]));
        }
        const bool may_overflow = std::isinf(found) &&
                                  std::signbit(found) == std::signbit(wanted) &&
                                  allowed > precision.largest - std::abs(wanted);
        if (error <= allowed || may_overflow) continue;
      }
    }
    if (!difference) difference = {i, allowed, 0};
    ++difference->count;
  }
  return difference;
}

}  // namespace opdock::conform
