// Operators that give the same elements another shape.
#include <fmt/core.h>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

Results reshape_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  std::vector<int64_t> shape = call.known_integers(1);
  const bool zero_copies = !call.flag("allowzero");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || !zero_copies) continue;
    if (axis >= x.shape().size()) {
      reject(fmt::format("the 0 in {} copies axis {} of the input, which is only {}",
                         to_string(shape), axis, to_string(x.shape())));
    }
    shape[axis] = x.shape()[axis];
  }
  return {reshape(x, shape)};
}

Results flatten(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.integer("axis", 1);
  return {flattened(x, axis == x.rank() ? x.shape().size() : axis_index(axis, x.rank()))};
}

Results squeeze(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> axes = call.integers_from(1, "axes");
  std::vector<int64_t> shape = x.shape().to_vector();
  constexpr int64_t dropped = -1;
  for (const size_t axis : axis_indices(axes, x.rank())) {
    if (shape[axis] != 1) {
      reject(fmt::format("axis {} of {} must have extent 1", axis, to_string(x.shape())));
    }
    shape[axis] = dropped;
  }
  std::erase(shape, axes.empty() ? 1 : dropped);
  return {reshape(x, shape)};
}

Results unsqueeze(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> axes = call.integers_from(1, "axes");
  constexpr int64_t kept = -1;
  std::vector<int64_t> shape(x.shape().size() + axes.size(), kept);
  for (const size_t axis : axis_indices(axes, std::ssize(shape))) shape[axis] = 1;
  size_t next = 0;
  for (int64_t& extent : shape) {
    if (extent == kept) extent = x.shape()[next++];
  }
  return {reshape(x, shape)};
}

Results transpose_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (call.has("perm")) return {permute(x, call.integers("perm"))};
  std::vector<int64_t> order = axes_between(0, x.rank());
  std::reverse(order.begin(), order.end());
  return {permute(x, order)};
}

/// Unlike in our `expand`, the shape broadcasts to the input too.
Results expand_node(const NodeCall& call) {
  const Ints own = call.input(0).shape();
  std::vector<int64_t> shape = call.known_integers(1);
  if (shape.size() < own.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
  const std::span<int64_t> aligned = std::span(shape).last(own.size());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (aligned[axis] == 1) aligned[axis] = own[axis];
  }
  return {expand(call.input(0), shape)};
}

}  // namespace

Translations shape_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Expand", 8, expand_node, {data, known}},
      {"Flatten", 6, flatten, {data}, "axis"},
      {"Reshape", 6, reshape_node, {data, known}},
      {"Reshape", 14, reshape_node, {data, known}, "allowzero"},
      {"Squeeze", 6, squeeze, {data}, "axes"},
      {"Squeeze", 13, squeeze, {data, optional_known}},
      {"Transpose", 6, transpose_node, {data}, "perm"},
      {"Unsqueeze", 6, unsqueeze, {data}, "axes"},
      {"Unsqueeze", 13, unsqueeze, {data, known}},
  };
  return table;
}

}  // namespace opdock::onnx
