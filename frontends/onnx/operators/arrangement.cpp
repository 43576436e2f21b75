// Operators that surround, repeat and mask tensors.
#include <fmt/core.h>

#include "operators/indices.hpp"

namespace opdock::onnx {
namespace {

/// Empty for padding with a constant.
std::optional<ExtendMode> pad_mode(const Attributes& attributes) {
  const std::string mode = attributes.text("mode", "constant");
  if (mode == "constant") return std::nullopt;
  if (mode == "reflect") return ExtendMode::reflect;
  if (mode == "edge") return ExtendMode::edge;
  if (mode == "wrap" && attributes.opset() >= 19) return ExtendMode::wrap;
  reject(fmt::format(
      "mode must be 'constant', 'reflect', 'edge' or, from opset 19, 'wrap', not '{}'", mode));
}

void check_pad(const Attributes& attributes) { pad_mode(attributes); }

Tensor pad_value(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  if (call.has("value")) return as_dtype(call.scalar(call.real("value"), DType::f32), dtype);
  const Tensor& value = call.input(2);
  if (!value || value.element_count() == 0) return {};
  require_one_dtype(call.input(0), value);
  return value;
}

/// What the positive ones of `counts` add. There are two for each axis, as pad takes them.
std::vector<int64_t> added_by(std::vector<int64_t> counts) {
  for (int64_t& count : counts) count = std::max<int64_t>(count, 0);
  return counts;
}

/// Without what the negative ones remove.
Tensor cropped_by(Tensor x, Ints counts) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = std::min<int64_t>(counts[axis], 0);
    const int64_t stop = x.shape()[axis] + std::min<int64_t>(counts[axis + x.rank()], 0);
    if (stop < 0 || stop + before < 0) {
      reject(
          fmt::format("pads {} remove more than {} has", to_string(counts), to_string(x.shape())));
    }
    if (stop + before != x.shape()[axis]) x = slice(x, axis, -before, stop);
  }
  return x;
}

Results pad_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> given = call.integers_from(1, "pads");
  const std::vector<size_t> axes =
      axis_indices(call.input(3) ? call.known_integers(3) : axes_between(0, x.rank()), x.rank());
  if (given.size() != 2 * axes.size()) {
    reject(fmt::format("pads must hold two counts for each of {} axes, but is {}", axes.size(),
                       to_string(given)));
  }
  std::vector<int64_t> counts(2 * x.shape().size());
  for (size_t i = 0; i < axes.size(); ++i) {
    counts[axes[i]] = given[i];
    counts[axes[i] + x.shape().size()] = given[i + axes.size()];
  }
  const std::optional<ExtendMode> mode = pad_mode(call);
  // The standard removes elements first, and wraps around what is left. For the other modes the
  // order makes no difference wherever it defines a result. Beyond that, a mirror may still show
  // removed elements, as in PyTorch.
  if (mode == ExtendMode::wrap) return {extend(cropped_by(x, counts), added_by(counts), *mode)};
  const Tensor padded =
      mode ? extend(x, added_by(counts), *mode) : pad(x, added_by(counts), pad_value(call));
  return {cropped_by(padded, counts)};
}

Results center_crop_pad(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> wanted = call.known_integers(1);
  const std::vector<size_t> axes =
      axis_indices(call.has("axes") ? call.integers("axes") : axes_between(0, x.rank()), x.rank());
  if (wanted.size() != axes.size() || added_by(wanted) != wanted) {
    reject(fmt::format("the shape must hold an extent of 0 or more for each of {} axes, but is {}",
                       axes.size(), to_string(wanted)));
  }
  std::vector<int64_t> counts(2 * x.shape().size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = wanted[i] - x.shape()[axes[i]];
    counts[axes[i]] = growth / 2;
    counts[axes[i] + x.shape().size()] = growth - growth / 2;
  }
  return {pad(cropped_by(x, counts), added_by(counts))};
}

Results tile_node(const NodeCall& call) { return {tile(call.input(0), call.known_integers(1))}; }

Results trilu(const NodeCall& call) {
  const int64_t diagonal = call.input(1) ? known_number<int64_t>(call, 1) : 0;
  return {triangle(call.input(0), call.flag("upper", true), diagonal)};
}

void check_eye_like(const Attributes& attributes) { attributes.dtype("dtype", DType::f32); }

Results eye_like(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (x.rank() != 2)
    reject(fmt::format("the input must be a matrix, but is {}", to_string(x.shape())));
  const DType dtype = call.dtype("dtype", x.dtype());
  const Tensor columns = positions_along(call, x.shape(), 0) + call.integer("k", 0);
  return {as_dtype(equal(columns, positions_along(call, x.shape(), 1)), dtype)};
}

Results one_hot_node(const NodeCall& call) {
  const Tensor& values = call.input(2);
  if (values.shape() != Ints{2})
    reject(
        fmt::format("the values must be [2], off and on, but are {}", to_string(values.shape())));
  const int64_t depth = known_number<int64_t>(call, 1);
  Tensor indices = as_dtype(call.input(0), DType::i64);
  if (call.opset() < 11) indices = where(less(indices, 0), depth, indices);
  const size_t axis = axis_index(call.integer("axis", -1), indices.rank() + 1);
  const auto mark = [&](const Tensor& is_on) {
    return Results{where(is_on, select(values, 0, 1), select(values, 0, 0))};
  };
  if (axis == indices.shape().size()) return mark(one_hot(indices, depth));
  // The positions lie along their own axis from the start, so that no transpose follows.
  std::vector<int64_t> shape = indices.shape().to_vector();
  shape.insert(shape.begin() + static_cast<int64_t>(axis), 1);
  const Tensor chosen = reshape(where(less(indices, 0), indices + depth, indices), shape);
  shape[axis] = depth;
  return mark(equal(chosen, positions_along(call, shape, static_cast<int64_t>(axis))));
}

}  // namespace

Translations arrangement_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"CenterCropPad", 18, center_crop_pad, {data, known}, "axes"},
      {"EyeLike", 9, eye_like, {layout}, "dtype k", check_eye_like},
      {"OneHot", 9, one_hot_node, {data, known, data}, "axis"},
      {"Pad", 6, pad_node, {data}, "mode pads value", check_pad},
      {"Pad", 11, pad_node, {data, known, optional_data}, "mode", check_pad},
      {"Pad", 18, pad_node, {data, known, optional_data, optional_known}, "mode", check_pad},
      {"Tile", 6, tile_node, {data, known}},
      {"Trilu", 14, trilu, {data, optional_known}, "upper"},
  };
  return table;
}

}  // namespace opdock::onnx
