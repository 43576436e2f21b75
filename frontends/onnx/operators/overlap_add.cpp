// Along one axis, see the padded image as rows of `stride` elements, whose columns are phases.
// Block b then covers the rows from b on, with one group of `stride` taps in each. So the image is
// the sum of the groups, each shifted by its own number of rows.
#include "operators/overlap_add.hpp"

namespace opdock::onnx {
namespace {

/// One group of taps, of every block.
struct TapGroup {
  Tensor blocks;
  int64_t first_row;
};

Tensor joined(const std::vector<Tensor>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

/// The rows from `begin` up to `end`, in pieces that the same groups cover throughout. `shape` is
/// that of a group.
Tensor summed_rows(const NodeCall& call, const std::vector<TapGroup>& groups, DType dtype,
                   std::vector<int64_t> shape, int64_t axis, int64_t begin, int64_t end) {
  const int64_t blocks = shape[axis];
  std::vector<Tensor> pieces;
  while (begin < end) {
    int64_t stop = end;
    for (const TapGroup& group : groups) {
      for (const int64_t edge : {group.first_row, group.first_row + blocks})
        stop = edge > begin ? std::min(stop, edge) : stop;
    }
    Tensor sum;
    for (const TapGroup& group : groups) {
      if (begin < group.first_row || begin >= group.first_row + blocks) continue;
      const Tensor term =
          slice(group.blocks, axis, begin - group.first_row, stop - group.first_row);
      sum = sum ? sum + term : term;
    }
    shape[axis] = stop - begin;
    pieces.push_back(sum ? sum : expand(call.scalar(0, dtype), shape));
    begin = stop;
  }
  return joined(pieces, axis);
}

/// Turns the taps of one spatial axis into phases, and its blocks into the rows that the image
/// meets.
Tensor overlapped_along(const NodeCall& call, const Tensor& x, const WindowSettings& window,
                        size_t spatial, int64_t extent) {
  const auto tap_axis = static_cast<int64_t>(1 + spatial);
  const int64_t block_axis = tap_axis + std::ssize(window.kernel);
  const int64_t taps = window.kernel[spatial];
  const int64_t stride = window.strides[spatial];
  const int64_t pad = window.pads[spatial];
  // The last group may be short, and then gives the first phases one term more.
  std::vector<Tensor> parts;
  for (const auto& [low, high] : {std::pair(int64_t{0}, taps % stride), {taps % stride, stride}}) {
    if (low == high) continue;
    std::vector<TapGroup> groups;
    for (int64_t first = 0; first + high <= taps; first += stride) {
      groups.push_back({slice(x, tap_axis, first + low, first + high),
                        first / stride * window.dilations[spatial]});
    }
    std::vector<int64_t> shape = x.shape().to_vector();
    shape[tap_axis] = high - low;
    parts.push_back(summed_rows(call, groups, x.dtype(), shape, block_axis, pad / stride,
                                (pad + extent - 1) / stride + 1));
  }
  return joined(parts, tap_axis);
}

}  // namespace

bool suits_overlap_add(const WindowSettings& window, Ints image) {
  constexpr int64_t most_groups = 8;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = window.strides[axis];
    if (window.kernel[axis] > most_groups * stride || stride > image[axis] ||
        (stride > 1 && window.dilations[axis] > 1))
      return false;
  }
  // Each axis of the image takes two.
  return image.size() <= 5;
}

Tensor overlap_add(const NodeCall& call, Tensor columns, const WindowSettings& window, Ints image) {
  const int64_t count = std::ssize(image);
  std::vector<int64_t> order{0};
  std::vector<int64_t> shape{columns.shape()[0]};
  for (int64_t axis = 0; axis < count; ++axis) {
    columns = overlapped_along(call, columns, window, axis, image[axis]);
    order.insert(order.end(), {1 + count + axis, 1 + axis});
    shape.push_back(columns.shape()[1 + count + axis] * window.strides[axis]);
  }
  Tensor planes = reshape(permute(columns, order), shape);
  for (int64_t axis = 0; axis < count; ++axis) {
    const int64_t first = window.pads[axis] % window.strides[axis];
    planes = slice(planes, 1 + axis, first, first + image[axis]);
  }
  return planes;
}

}  // namespace opdock::onnx
