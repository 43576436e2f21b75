// Operators that reduce axes.
#include <fmt/core.h>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

using Reduce = Tensor (*)(const NodeCall& call, Ints axes, bool keep_axes);

Tensor total(const NodeCall& call, Ints axes, bool keep_axes) {
  return as_dtype(sum(call.input(0), axes, keep_axes), call.input(0).dtype());
}

Tensor mean_value(const NodeCall& call, Ints axes, bool keep_axes) {
  const Tensor& x = call.input(0);
  if (is_float(x.dtype())) return mean(x, axes, keep_axes);
  const Tensor sums = sum(x, axes, keep_axes);
  const int64_t count = x.element_count() / std::max<int64_t>(sums.element_count(), 1);
  return as_dtype(trunc_div(sums, count), x.dtype());
}

/// Ours refuse to reduce nothing, where ONNX gives the far end of the dtype.
template <bool largest>
Tensor extreme(const NodeCall& call, Ints axes, bool keep_axes) {
  const Tensor& x = call.input(0);
  if (x.element_count() != 0) return largest ? max(x, axes, keep_axes) : min(x, axes, keep_axes);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double lowest = x.dtype() == DType::boolean ? 0 : -infinity;
  const Tensor far_end = cast(call.scalar(largest ? lowest : infinity, DType::f32), x.dtype());
  return expand(far_end, sum(x, axes, keep_axes).shape());
}

template <Reduce reduce>
Results over_axes(const NodeCall& call) {
  const std::vector<int64_t> axes = call.integers_from(1, "axes");
  if (axes.empty() && call.flag("noop_with_empty_axes")) return {call.input(0)};
  return {reduce(call, axes, call.flag("keepdims", true))};
}

template <Reduce reduce>
Results over_space(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (x.rank() < 3) {
    reject(fmt::format("the input must be [batch, channels, ...] with a spatial axis, but is {}",
                       to_string(x.shape())));
  }
  return {reduce(call, axes_between(2, x.rank()), true)};
}

Results argmax_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.integer("axis", 0);
  const bool keep_axes = call.flag("keepdims", true);
  if (!call.flag("select_last_index")) return {argmax(x, axis, keep_axes)};
  const int64_t last = x.shape()[axis_index(axis, x.rank())] - 1;
  return {last - argmax(take_steps(call, x, axis, last, -1, last + 1), axis, keep_axes)};
}

}  // namespace

Translations reduction_translations() {
  using enum Use;
  constexpr std::string_view with_axes = "keepdims axes";
  constexpr std::string_view without_axes = "keepdims noop_with_empty_axes";
  static constexpr Translation table[] = {
      {"ArgMax", 6, argmax_node, {data}, "axis keepdims"},
      {"ArgMax", 12, argmax_node, {data}, "axis keepdims select_last_index"},
      {"GlobalAveragePool", 6, over_space<mean_value>, {data}},
      {"GlobalMaxPool", 6, over_space<extreme<true>>, {data}},
      {"ReduceMax", 6, over_axes<extreme<true>>, {data}, with_axes},
      {"ReduceMax", 18, over_axes<extreme<true>>, {data, optional_known}, without_axes},
      {"ReduceMean", 6, over_axes<mean_value>, {data}, with_axes},
      {"ReduceMean", 18, over_axes<mean_value>, {data, optional_known}, without_axes},
      {"ReduceMin", 6, over_axes<extreme<false>>, {data}, with_axes},
      {"ReduceMin", 18, over_axes<extreme<false>>, {data, optional_known}, without_axes},
      {"ReduceSum", 6, over_axes<total>, {data}, with_axes},
      {"ReduceSum", 13, over_axes<total>, {data, optional_known}, without_axes},
  };
  return table;
}

}  // namespace opdock::onnx
