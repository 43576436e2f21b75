// Operators that write at indices, or whose indices span several axes.
#include <fmt/core.h>

#include "operators/indices.hpp"
#include "operators/slabs.hpp"

namespace opdock::onnx {
namespace {

/// Empty for the mean, which our `scatter` lacks.
std::optional<ScatterReduction> scatter_reduction(const Attributes& attributes) {
  const std::string name = attributes.text("reduction", "none");
  const bool has_extremes = attributes.opset() >= 18;
  if (name == "none") return ScatterReduction::replace;
  if (name == "add") return ScatterReduction::add;
  if (name == "mul") return ScatterReduction::mul;
  if (name == "max" && has_extremes) return ScatterReduction::max;
  if (name == "min" && has_extremes) return ScatterReduction::min;
  if (name == "mean" && attributes.opset() >= 29) return {};
  reject(
      fmt::format("reduction must be 'none', 'add', 'mul' or, from opset 18, 'max' or 'min', "
                  "or from opset 29 'mean', not '{}'",
                  name));
}

void check_scatter_reduction(const Attributes& attributes) { scatter_reduction(attributes); }

void check_updates(const Tensor& updates, DType dtype, Ints shape) {
  if (updates.dtype() == dtype && updates.shape() == shape) return;
  reject(fmt::format("the updates must be {}{}, but are {}{}", name_of(dtype), to_string(shape),
                     name_of(updates.dtype()), to_string(updates.shape())));
}

/// The mean of each element and its updates. No sum overflows unless the mean does.
Tensor scatter_mean(const NodeCall& call, const Tensor& x, const Tensor& indices,
                    const Tensor& updates, int64_t axis) {
  if (x.dtype() == DType::boolean) reject("the mean needs numbers, but the data is of bool");
  const auto total = [&](const Tensor& own, const Tensor& added) {
    return scatter(own, indices, added, axis, ScatterReduction::add);
  };
  const Tensor one = call.scalar(1, DType::i32);
  const DType of_integers = x.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const Tensor own = is_float(x.dtype()) ? widened_if_half(x) : as_dtype(x, of_integers);
  const Tensor added = as_dtype(updates, own.dtype());
  const Tensor counts = cast(total(expand(one, x.shape()), one), own.dtype());
  const Tensor counts_of_added = gather(counts, indices, axis);
  if (is_float(x.dtype())) {
    // Dividing each term rounds more often, so it serves only where the sum is not finite.
    const Tensor sums = total(own, added);
    return as_dtype(where(less(abs(sums), std::numeric_limits<double>::infinity()), sums / counts,
                          total(own / counts, added / counts_of_added)),
                    x.dtype());
  }
  const Tensor wholes = total(floor_div(own, counts), floor_div(added, counts_of_added));
  const Tensor rests = total(floor_mod(own, counts), floor_mod(added, counts_of_added));
  return as_dtype(wholes + trunc_div(rests, counts), x.dtype());
}

/// By the node's reduction.
Tensor scattered(const NodeCall& call, const Tensor& x, const Tensor& indices,
                 const Tensor& updates, int64_t axis) {
  const std::optional<ScatterReduction> reduction = scatter_reduction(call);
  return reduction ? scatter(x, indices, updates, axis, *reduction)
                   : scatter_mean(call, x, indices, updates, axis);
}

Results scatter_elements(const NodeCall& call) {
  const Tensor indices = indices_of(call, 1);
  check_updates(call.input(2), call.input(0).dtype(), indices.shape());
  return {scattered(call, call.input(0), indices, call.input(2), call.integer("axis", 0))};
}

/// The data as a matrix, of which each tuple of indices chooses a row.
struct ChosenRows {
  Tensor matrix;
  Tensor rows;
  /// Of all the chosen slices together.
  std::vector<int64_t> shape;
};

ChosenRows chosen_rows(const NodeCall& call, int64_t batch_axes) {
  const Tensor& x = call.input(0);
  const Tensor indices = indices_of(call, 1);
  if (batch_axes < 0 || batch_axes >= std::min(x.rank(), indices.rank()) ||
      indices.shape().back() > x.rank() - batch_axes ||
      Ints(x.shape().first(batch_axes)) != Ints(indices.shape().first(batch_axes))) {
    reject(fmt::format(
        "the data {} and the indices {} must share {} batch axes and have more, and the data one "
        "more for each index of a tuple",
        to_string(x.shape()), to_string(indices.shape()), batch_axes));
  }
  const int64_t end = batch_axes + indices.shape().back();
  const auto steps = [&](int64_t count, int64_t next_axis) {
    const int64_t step = element_count(x.shape().subspan(next_axis, end - next_axis));
    return iota(count, DType::i64, call.host()) * step;
  };
  std::vector<int64_t> shape(indices.shape().begin(), indices.shape().end() - 1);
  Tensor rows;
  if (end == 1 && batch_axes == 0) {
    rows = select(indices, -1, 0);
  } else {
    const Ints batch = x.shape().first(batch_axes);
    const Tensor starts =
        padded_to_rank(reshape(steps(element_count(batch), batch_axes), batch), std::ssize(shape));
    const auto rows_of = [&](const Tensor& tuples) {
      Tensor found = starts;
      // Looking an offset up, rather than multiplying, checks each index against its own axis.
      for (int64_t axis = batch_axes; axis < end; ++axis)
        found =
            found + take(steps(x.shape()[axis], axis + 1), select(tuples, -1, axis - batch_axes));
      return found;
    };
    rows = batch_axes == 0 && !shape.empty() ? in_slabs_of(indices, 0, rows_of) : rows_of(indices);
  }
  rows = reshape(expand(rows, shape), {element_count(shape)});
  shape.insert(shape.end(), x.shape().begin() + end, x.shape().end());
  return {flattened(x, end), rows, shape};
}

Results gather_nd(const NodeCall& call) {
  const ChosenRows chosen = chosen_rows(call, call.integer("batch_dims", 0));
  return {reshape(take(chosen.matrix, chosen.rows), chosen.shape)};
}

Results scatter_nd(const NodeCall& call) {
  const ChosenRows chosen = chosen_rows(call, 0);
  check_updates(call.input(2), chosen.matrix.dtype(), chosen.shape);
  const std::vector<int64_t> shape{chosen.rows.element_count(), chosen.matrix.shape()[1]};
  const Tensor result =
      scattered(call, chosen.matrix, expand(padded_to_rank(chosen.rows, 2), shape),
                reshape(call.input(2), shape), 0);
  return {reshape(result, call.input(0).shape())};
}

/// An input that has an integer for each of `count` batches.
Tensor one_per_batch(const NodeCall& call, size_t index, int64_t count) {
  Tensor values = indices_of(call, index);
  if (values.shape() != Ints{count}) {
    reject(fmt::format("input '{}' must be [{}], one for each batch, but is {}",
                       call.node().inputs[index], count, to_string(values.shape())));
  }
  return values;
}

void check_write_mode(const Attributes& attributes) {
  const std::string mode = attributes.text("mode", "linear");
  if (mode != "linear" && mode != "circular")
    reject(fmt::format("mode must be 'linear' or 'circular', not '{}'", mode));
}

Results tensor_scatter(const NodeCall& call) {
  const Tensor& cache = call.input(0);
  const Tensor& update = call.input(1);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", -2), cache.rank()));
  if (axis == 0) reject("the axis must not be 0, which is that of the batches");
  std::vector<int64_t> shape = cache.shape().to_vector();
  const int64_t capacity = shape[axis];
  if (update.rank() == cache.rank()) shape[axis] = std::min(capacity, update.shape()[axis]);
  check_updates(update, cache.dtype(), shape);
  Tensor places = positions_along(call, shape, axis);
  if (call.input(2)) {
    const Tensor starts = padded_to_rank(one_per_batch(call, 2, shape[0]), cache.rank());
    places = call.text("mode", "linear") == "circular"
                 ? floor_mod(starts + places, capacity)
                 : with_no_way_back(starts, capacity) + places;
  }
  return {scatter(cache, expand(places, shape), update, axis)};
}

Results reverse_sequence(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t time_axis = call.integer("time_axis", 0);
  const int64_t batch_axis = call.integer("batch_axis", 1);
  if (x.rank() < 2 || (time_axis != 0 && time_axis != 1) || batch_axis != 1 - time_axis) {
    reject(fmt::format("time_axis and batch_axis must be the first two axes of {}, not {} and {}",
                       to_string(x.shape()), time_axis, batch_axis));
  }
  // Looking the lengths up checks their range.
  const int64_t choices = x.shape()[time_axis] + 1;
  const Tensor given = one_per_batch(call, 1, x.shape()[batch_axis]);
  const Tensor lengths =
      padded_to_rank(take(iota(choices, DType::i64, call.host()), with_no_way_back(given, choices)),
                     x.rank() - batch_axis);
  const Tensor times = positions_along(call, x.shape(), time_axis);
  const Tensor sources = where(less(times, lengths), lengths - (times + 1), times);
  return {gather(x, expand(sources, x.shape()), time_axis)};
}

}  // namespace

Translations scatter_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"GatherND", 11, gather_nd, {data, data}},
      {"GatherND", 12, gather_nd, {data, data}, "batch_dims"},
      {"ReverseSequence", 10, reverse_sequence, {data, data}, "batch_axis time_axis"},
      {"Scatter", 9, scatter_elements, {data, data, data}, "axis"},
      {"ScatterElements", 11, scatter_elements, {data, data, data}, "axis"},
      {"ScatterElements",
       16,
       scatter_elements,
       {data, data, data},
       "axis reduction",
       check_scatter_reduction},
      {"ScatterND", 11, scatter_nd, {data, data, data}},
      {"ScatterND", 16, scatter_nd, {data, data, data}, "reduction", check_scatter_reduction},
      {"TensorScatter",
       24,
       tensor_scatter,
       {data, data, optional_data},
       "axis mode",
       check_write_mode},
  };
  return table;
}

}  // namespace opdock::onnx
