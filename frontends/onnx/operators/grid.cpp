// Making a grid of points, and sampling an image at them.
#include "operators/choice.hpp"
#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

GridSampleFilter grid_filter(const Attributes& attributes) {
  const bool is_old = attributes.opset() < 20;
  return choice_of(attributes, "mode", GridSampleFilter::linear,
                   {"nearest", is_old ? "bilinear" : "linear", is_old ? "bicubic" : "cubic"});
}

GridSamplePadding grid_padding(const Attributes& attributes) {
  return choice_of(attributes, "padding_mode", GridSamplePadding::zeros,
                   {"zeros", "border", "reflection"});
}

void check_grid_sample(const Attributes& attributes) {
  grid_filter(attributes);
  grid_padding(attributes);
}

Results grid_sample_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return {rounded_to(grid_sample(as_real(x), call.input(1), grid_filter(call), grid_padding(call),
                                 call.flag("align_corners")),
                     x.dtype())};
}

Results affine_grid_node(const NodeCall& call) {
  const Tensor theta = as_real(call.input(0));
  const std::vector<int64_t> size = call.known_integers(1);
  const int64_t count = std::ssize(size) - 2;
  if ((count != 2 && count != 3) || theta.shape() != Ints{size[0], count, count + 1}) {
    reject(fmt::format(
        "theta must be [batch, n, n + 1] for a size of [batch, channels] and n = 2 or 3 "
        "extents, but they are {} and {}",
        to_string(theta.shape()), to_string(size)));
  }
  // Each column of theta, repeated for a row of the grid, as [batch, 1, ..., 1, width, n]. Steps
  // then run along whole rows, rather than along the n coordinates of a point.
  std::vector<int64_t> shape(size.size(), 1);
  shape.front() = size[0];
  shape.back() = count;
  std::vector<int64_t> row = shape;
  row[count] = size.back();
  const auto column = [&](int64_t index) {
    return copy(expand(reshape(select(theta, 2, index), shape), row));
  };
  Tensor grid = column(count);
  for (int64_t axis = count; axis-- > 0;) {
    const int64_t extent = size[axis + 2];
    const Tensor places = iota(extent, DType::f64, call.host());
    const int64_t across = std::max<int64_t>(call.flag("align_corners") ? extent - 1 : extent, 1);
    const Tensor coordinates = as_dtype((places * 2 - (extent - 1)) / across, theta.dtype());
    grid = grid + padded_to_rank(coordinates, count - axis + 1) * column(count - 1 - axis);
  }
  return {as_dtype(grid, call.input(0).dtype())};
}

}  // namespace

Translations grid_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"AffineGrid", 20, affine_grid_node, {data, known}, "align_corners"},
      {"GridSample",
       16,
       grid_sample_node,
       {data, data},
       "align_corners mode padding_mode",
       check_grid_sample},
  };
  return table;
}

}  // namespace opdock::onnx
