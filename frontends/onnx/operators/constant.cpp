// Operators that make a tensor from attributes, shapes or a few known numbers.
#include <fmt/core.h>

#include <cmath>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

void check_constant(const Attributes& attributes) {
  if (attributes.has("sparse_value")) unsupported("the attribute 'sparse_value'");
  if (attributes.node().attributes.size() != 1) reject("needs exactly one attribute, its value");
}

Results constant(const NodeCall& call) {
  if (call.has("value_float")) return {call.scalar(call.real("value_float"), DType::f32)};
  if (call.has("value_floats")) return {tensor(call.reals("value_floats"), call.host())};
  if (call.has("value_int")) return {call.constant({call.integer("value_int")}, {})};
  if (call.has("value_ints")) return {tensor(call.integers("value_ints"), call.host())};
  if (call.has("value_string")) return {call.constant(call.string_codes("value_string"), {})};
  if (call.has("value_strings"))
    return {tensor(call.string_codes("value_strings").to_vector(), call.host())};
  return {call.tensor("value")};
}

Results constant_of_shape(const NodeCall& call) {
  const Tensor value = call.has("value") ? call.tensor("value") : call.scalar(0, DType::f32);
  return {expand(reshape(value, {}), call.known_integers(0))};
}

Results shape(const NodeCall& call) {
  const Ints extents = call.input(0).shape();
  const auto rank = std::ssize(extents);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound(call.integer("start", 0));
  const int64_t count = std::max<int64_t>(bound(call.integer("end", rank)) - start, 0);
  return {call.constant(extents.subspan(start, count), {count})};
}

Results size(const NodeCall& call) { return {call.constant({call.input(0).element_count()}, {})}; }

/// Exact over all of i64, where the distance between the bounds may not fit.
uint64_t range_count(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  return (distance(start, limit) - 1) / distance(delta, 0) + 1;
}

double range_count(double start, double limit, double delta) {
  return std::max(std::ceil((limit - start) / delta), 0.0);
}

template <class Wide>
Tensor range_in(const NodeCall& call) {
  const Wide start = known_number<Wide>(call, 0);
  const Wide limit = known_number<Wide>(call, 1);
  const Wide delta = known_number<Wide>(call, 2);
  if (delta == 0) reject("delta must not be 0");
  const auto count = range_count(start, limit, delta);
  if (!(static_cast<double>(count) < 0x1p62)) {
    reject(fmt::format("from {} to {} by {} is too many elements", start, limit, delta));
  }
  if (start == 0 && delta == 1)
    return iota(static_cast<int64_t>(count), call.input(0).dtype(), call.host());
  return iota(static_cast<int64_t>(count), dtype_of<Wide>, call.host()) * delta + start;
}

Results range(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  return {as_dtype(is_float(dtype) ? range_in<double>(call) : range_in<int64_t>(call), dtype)};
}

}  // namespace

Translations constant_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Constant",
       6,
       constant,
       {},
       "value value_float value_floats value_int value_ints value_string value_strings "
       "sparse_value",
       check_constant},
      {"ConstantOfShape", 9, constant_of_shape, {known}, "value"},
      {"Range", 11, range, {known, known, known}},
      // Floats are worked out in f64, which is as exact as any `stash_type`.
      {"Range", 27, range, {known, known, known}, "stash_type"},
      {"Shape", 6, shape, {layout}},
      {"Shape", 15, shape, {layout}, "start end"},
      {"Size", 6, size, {layout}},
  };
  return table;
}

}  // namespace opdock::onnx
