// Operators that rank elements, or search among them.
#include <fmt/core.h>

#include "operators/indices.hpp"

namespace opdock::onnx {
namespace {

Results top_k_node(const NodeCall& call) {
  const int64_t k = call.input(1) ? known_number<int64_t>(call, 1) : call.integer("k");
  const auto [values, indices] =
      top_k(call.input(0), k, call.integer("axis", -1), call.flag("largest", true));
  return {values, indices};
}

/// Before opset 13 the lanes are all axes from the given one on.
Results hardmax(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const bool flattens = call.opset() < 13;
  const size_t given = axis_index(call.integer("axis", flattens ? 1 : -1), x.rank());
  if (x.element_count() == 0) return {x};
  const Tensor lanes = flattens ? flattened(x, given) : x;
  const int64_t axis = flattens ? 1 : static_cast<int64_t>(given);
  const Tensor is_first_largest =
      equal(argmax(lanes, axis, true), positions_along(call, lanes.shape(), axis));
  return {reshape(cast(is_first_largest, x.dtype()), x.shape())};
}

Results dynamic_nonzero(const NodeCall& call) { return {nonzero(call.input(0))}; }

Results nonzero_node(const NodeCall& call) { return {call.dynamic_result(0)}; }

/// Without an axis, the input counts as flat.
Tensor searched_slices(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return call.has("axis") ? x : reshape(x, {x.element_count()});
}

Results dynamic_unique(const NodeCall& call) {
  const auto [values, indices, inverse, counts] =
      unique(searched_slices(call), call.integer("axis", 0), call.flag("sorted", true));
  return {values, indices, inverse, counts};
}

Results found_unique(const NodeCall& call) {
  return {call.dynamic_result(0), call.dynamic_result(1), call.dynamic_result(2),
          call.dynamic_result(3)};
}

Results dynamic_condition(const NodeCall& call) {
  const Tensor& condition = call.input(1);
  if (condition.rank() != 1 || condition.dtype() != DType::boolean) {
    reject(fmt::format("the condition must be a list of bool, but is {}{}",
                       name_of(condition.dtype()), to_string(condition.shape())));
  }
  // As in ONNX Runtime, what the condition says of slices beyond the last is ignored.
  const Tensor& x = call.input(0);
  const int64_t slices =
      call.has("axis") ? x.shape()[axis_index(call.integer("axis"), x.rank())] : x.element_count();
  return {nonzero(slice(condition, 0, 0, std::min(slices, condition.element_count())))};
}

Results compress(const NodeCall& call) {
  return {
      take(searched_slices(call), select(call.dynamic_result(0), 0, 0), call.integer("axis", 0))};
}

}  // namespace

Translations order_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {.type = "Compress",
       .since = 9,
       .translate = compress,
       .inputs = {data, data},
       .attributes = "axis",
       .data_dependent_shape = dynamic_condition},
      {"Hardmax", 6, hardmax, {data}, "axis"},
      {.type = "NonZero",
       .since = 9,
       .translate = nonzero_node,
       .inputs = {data},
       .data_dependent_shape = dynamic_nonzero},
      {"TopK", 6, top_k_node, {data}, "axis k", nullptr, 2},
      {"TopK", 10, top_k_node, {data, known}, "axis", nullptr, 2},
      {"TopK", 11, top_k_node, {data, known}, "axis largest sorted", nullptr, 2},
      {.type = "Unique",
       .since = 11,
       .translate = found_unique,
       .inputs = {data},
       .attributes = "axis sorted",
       .outputs = 4,
       .data_dependent_shape = dynamic_unique},
  };
  return table;
}

}  // namespace opdock::onnx
