// Operators that reduce axes.
#include <numbers>

#include "operators/image.hpp"
#include "operators/vector_norm.hpp"

namespace opdock::onnx {
namespace {

using Reduce = Tensor (*)(const NodeCall& call, const Tensor& x, Ints axes, bool keep_axes);

Tensor total(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  return as_dtype(sum(x, axes, keep_axes), x.dtype());
}

Tensor mean_value(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  if (is_float(x.dtype())) return mean(x, axes, keep_axes);
  const Tensor sums = sum(x, axes, keep_axes);
  const int64_t count = x.element_count() / std::max<int64_t>(sums.element_count(), 1);
  return as_dtype(trunc_div(sums, count), x.dtype());
}

/// Ours refuse to reduce nothing, where ONNX gives the far end of the dtype.
template <bool largest>
Tensor extreme(const NodeCall& call, const Tensor& x, Ints axes, bool keep_axes) {
  if (x.element_count() != 0) return largest ? max(x, axes, keep_axes) : min(x, axes, keep_axes);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double lowest = x.dtype() == DType::boolean ? 0 : -infinity;
  const Tensor far_end = cast(call.scalar(largest ? lowest : infinity, DType::f32), x.dtype());
  return expand(far_end, sum(x, axes, keep_axes).shape());
}

Tensor product_value(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  return as_dtype(prod(x, axes, keep_axes), x.dtype());
}

/// In a float dtype that holds the squares and sums of halves and integers.
Tensor with_headroom(const Tensor& x) {
  return is_float(x.dtype()) ? widened_if_half(x) : cast(x, DType::f64);
}

Tensor sum_of_magnitudes(const NodeCall& call, const Tensor& x, Ints axes, bool keep_axes) {
  return total(call, abs(x), axes, keep_axes);
}

Tensor sum_of_squares(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  const Tensor wide = widened_if_half(x);
  return as_dtype(sum(wide * wide, axes, keep_axes), x.dtype());
}

/// The squares of integers fit f64, and scaling them would round a whole root to just below itself.
Tensor euclidean_norm(const NodeCall& call, const Tensor& x, Ints axes, bool keep_axes) {
  if (!is_float(x.dtype()))
    return cast(sqrt(sum_of_squares(call, with_headroom(x), axes, keep_axes)), x.dtype());
  const VectorNorm norm(widened_if_half(x), axes, 2);
  const Tensor lengths = norm.unit * norm.root;
  // These axes have one element each, so the sum only drops them.
  return as_dtype(keep_axes ? lengths : sum(lengths, axes), x.dtype());
}

Tensor log_of_sum(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  return as_dtype(log(sum(with_headroom(x), axes, keep_axes)), x.dtype());
}

Tensor log_of_powers(const NodeCall& /*call*/, const Tensor& x, Ints axes, bool keep_axes) {
  return as_dtype(log_sum_exp(with_headroom(x), axes, keep_axes), x.dtype());
}

/// Over no axes, each element is reduced by itself, which only some reductions make anything of.
template <Reduce reduce, bool changes_one_element = false>
Results over_axes(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> axes = call.integers_from(1, "axes");
  if (!axes.empty() || !call.flag("noop_with_empty_axes"))
    return {reduce(call, x, axes, call.flag("keepdims", true))};
  if (!changes_one_element) return {x};
  return {reshape(reduce(call, reshape(x, {x.element_count(), 1}), {1}, false), x.shape())};
}

template <Reduce reduce>
Results over_space(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return {reduce(call, x, spatial_axes(x), true)};
}

template <bool largest>
Results index_of_extreme(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.integer("axis", 0);
  const bool keep_axes = call.flag("keepdims", true);
  const auto first_in = [&](const Tensor& values) {
    return largest ? argmax(values, axis, keep_axes) : argmin(values, axis, keep_axes);
  };
  if (!call.flag("select_last_index")) return {first_in(x)};
  const int64_t last = x.shape()[axis_index(axis, x.rank())] - 1;
  return {last - first_in(take_steps(call, x, axis, last, -1, last + 1))};
}

/// log(exp(a) + exp(b)). Equal operands are set apart, since infinities have no difference.
Tensor log_add_exp(const Tensor& a, const Tensor& b) {
  return maximum(a, b) + where(equal(a, b), std::numbers::ln2, log1p(exp(-abs(a - b))));
}

/// Along the middle of three axes. No one shift keeps the powers of every prefix in range, so this
/// joins neighbours, scans those pairs, and fills in the elements between them.
Tensor running_log_sum_exp(const Tensor& x) {
  const Ints shape = x.shape();
  if (shape[1] == 1) return x;
  const Tensor whole_pairs = shape[1] % 2 == 0 ? x : pad(x, {0, 0, 0, 0, 1, 0});
  const Tensor firsts = slice(whole_pairs, 1, 0, shape[1], 2);
  const Tensor at_seconds =
      running_log_sum_exp(log_add_exp(firsts, slice(whole_pairs, 1, 1, shape[1] + 1, 2)));
  const Tensor at_firsts = concat(
      {slice(firsts, 1, 0, 1), log_add_exp(slice(at_seconds, 1, 0, -1), slice(firsts, 1, 1))}, 1);
  return slice(reshape(concat({at_firsts, at_seconds}, 2), whole_pairs.shape()), 1, 0, shape[1]);
}

Results log_cum_sum_exp(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Ints shape = x.shape();
  const size_t axis = axis_index(call.integer("axis", 0), x.rank());
  if (!is_float(x.dtype()))
    reject(fmt::format("the input must be of floats, but is {}", name_of(x.dtype())));
  if (x.element_count() == 0) return {x};
  const Tensor lanes =
      reshape(widened_if_half(x), {element_count(shape.first(axis)), shape[axis], -1});
  return {as_dtype(reshape(running_log_sum_exp(lanes), shape), x.dtype())};
}

}  // namespace

Translations reduction_translations() {
  using enum Use;
  constexpr std::string_view with_axes = "keepdims axes";
  constexpr std::string_view without_axes = "keepdims noop_with_empty_axes";
  static constexpr Translation table[] = {
      {"ArgMax", 6, index_of_extreme<true>, {data}, "axis keepdims"},
      {"ArgMax", 12, index_of_extreme<true>, {data}, "axis keepdims select_last_index"},
      {"ArgMin", 6, index_of_extreme<false>, {data}, "axis keepdims"},
      {"ArgMin", 12, index_of_extreme<false>, {data}, "axis keepdims select_last_index"},
      {"GlobalAveragePool", 6, over_space<mean_value>, {data}},
      {"GlobalMaxPool", 6, over_space<extreme<true>>, {data}},
      {"LogCumSumExp", 29, log_cum_sum_exp, {data}, "axis"},
      {"ReduceL1", 6, over_axes<sum_of_magnitudes, true>, {data}, with_axes},
      {"ReduceL1", 18, over_axes<sum_of_magnitudes, true>, {data, optional_known}, without_axes},
      {"ReduceL2", 6, over_axes<euclidean_norm, true>, {data}, with_axes},
      {"ReduceL2", 18, over_axes<euclidean_norm, true>, {data, optional_known}, without_axes},
      {"ReduceLogSum", 6, over_axes<log_of_sum, true>, {data}, with_axes},
      {"ReduceLogSum", 18, over_axes<log_of_sum, true>, {data, optional_known}, without_axes},
      {"ReduceLogSumExp", 6, over_axes<log_of_powers>, {data}, with_axes},
      {"ReduceLogSumExp", 18, over_axes<log_of_powers>, {data, optional_known}, without_axes},
      {"ReduceMax", 6, over_axes<extreme<true>>, {data}, with_axes},
      {"ReduceMax", 18, over_axes<extreme<true>>, {data, optional_known}, without_axes},
      {"ReduceMean", 6, over_axes<mean_value>, {data}, with_axes},
      {"ReduceMean", 18, over_axes<mean_value>, {data, optional_known}, without_axes},
      {"ReduceMin", 6, over_axes<extreme<false>>, {data}, with_axes},
      {"ReduceMin", 18, over_axes<extreme<false>>, {data, optional_known}, without_axes},
      {"ReduceProd", 6, over_axes<product_value>, {data}, with_axes},
      {"ReduceProd", 18, over_axes<product_value>, {data, optional_known}, without_axes},
      {"ReduceSum", 6, over_axes<total>, {data}, with_axes},
      {"ReduceSum", 13, over_axes<total>, {data, optional_known}, without_axes},
      {"ReduceSumSquare", 6, over_axes<sum_of_squares, true>, {data}, with_axes},
      {"ReduceSumSquare",
       18,
       over_axes<sum_of_squares, true>,
       {data, optional_known},
       without_axes},
  };
  return table;
}

}  // namespace opdock::onnx
