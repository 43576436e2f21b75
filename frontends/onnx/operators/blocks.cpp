// Operators that move blocks of an image into its channels, or out of them.
#include "operators/choice.hpp"
#include "operators/image.hpp"
#include "operators/overlap_add.hpp"
#include "operators/slabs.hpp"

namespace opdock::onnx {
namespace {

enum class DepthOrder : uint8_t { block_first, channel_first };

DepthOrder depth_order(const Attributes& attributes) {
  return choice_of(attributes, "mode", DepthOrder::block_first, {"DCR", "CRD"});
}

void check_depth_order(const Attributes& attributes) { depth_order(attributes); }

int64_t block_size(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (x.rank() != 4) {
    reject(fmt::format("the input must be [batch, channels, height, width], but is {}",
                       to_string(x.shape())));
  }
  return bounded_list("blocksize", {call.integer("blocksize")}, 1, 1)[0];
}

Results depth_to_space_node(const NodeCall& call) {
  const int64_t size = block_size(call);
  const Tensor& x = call.input(0);
  const Ints in = x.shape();
  if (in[1] % (size * size) != 0)
    reject(fmt::format("blocks of {0} by {0} do not divide the {1} channels", size, in[1]));
  const int64_t channels = in[1] / (size * size);
  const Tensor blocks =
      depth_order(call) == DepthOrder::block_first
          ? permute(reshape(x, {in[0], size, size, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2})
          : permute(reshape(x, {in[0], channels, size, size, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {in[0], channels, in[2] * size, in[3] * size})};
}

Results space_to_depth_node(const NodeCall& call) {
  const int64_t size = block_size(call);
  const Ints in = call.input(0).shape();
  if (in[2] % size != 0 || in[3] % size != 0)
    reject(fmt::format("blocks of {0} by {0} do not divide an image of {1} by {2}", size, in[2],
                       in[3]));
  const Tensor blocks =
      reshape(call.input(0), {in[0], in[1], in[2] / size, size, in[3] / size, size});
  const Tensor ordered = depth_order(call) == DepthOrder::block_first
                             ? permute(blocks, {0, 3, 5, 1, 2, 4})
                             : permute(blocks, {0, 1, 3, 5, 2, 4});
  return {reshape(ordered, {in[0], in[1] * size * size, in[2] / size, in[3] / size})};
}

/// As [taps, blocks]: the element of the image that each is added to, or -1 in the padding.
Tensor column_targets(const NodeCall& call, const WindowSettings& window, Ints image, Ints blocks) {
  Tensor targets = call.constant({0}, {1, 1});
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const Tensor taps = iota(window.kernel[axis], DType::i64, call.host()) * window.dilations[axis];
    const Tensor starts = iota(blocks[axis], DType::i64, call.host()) * window.strides[axis];
    const Tensor places = padded_to_rank(taps - window.pads[axis], 3) + starts;
    const Tensor outer = reshape(targets, {targets.shape()[0], 1, targets.shape()[1], 1});
    const Tensor is_inside = logical_and(greater_equal(places, 0), less(places, image[axis]));
    targets = flattened(where(is_inside, maximum(outer * image[axis] + places, -1), -1), 2);
  }
  return targets;
}

/// For any window, but with an index for each element of a plane's columns.
Tensor scattered_columns(const NodeCall& call, const WindowSettings& window, Ints image,
                         Ints blocks, int64_t planes) {
  const Tensor zero = call.scalar(0, call.input(0).dtype());
  const Tensor targets = flattened(column_targets(call, window, image, blocks), 0);
  const Tensor terms = reshape(call.input(0), {planes, targets.shape()[1]});
  // One more element takes what falls into the padding.
  const Tensor sums = scatter(expand(zero, {planes, element_count(image) + 1}),
                              expand(targets, terms.shape()), terms, 1, ScatterReduction::add);
  return slice(sums, 1, 0, -1);
}

Results col2im_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  std::vector<int64_t> image = call.known_integers(1);
  image = bounded_list("image_shape", image, image.size(), 1);
  const WindowSettings window(call, call.known_integers(2), image.size());
  std::vector<int64_t> blocks(image.size());
  double block_count = 1;
  double tap_count = 1;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t slack = image[axis] + window.both_pads(axis) - window.dilated_kernel(axis);
    blocks[axis] = slack < 0 ? 0 : slack / window.strides[axis] + 1;
    block_count *= static_cast<double>(blocks[axis]);
    tap_count *= static_cast<double>(window.kernel[axis]);
  }
  if (x.rank() != 3 || static_cast<double>(x.shape()[2]) != block_count ||
      tap_count > static_cast<double>(x.shape()[1]) ||
      x.shape()[1] % element_count(window.kernel) != 0) {
    reject(fmt::format("the input must be [batch, channels * {}, {}] for these shapes, but is {}",
                       tap_count, block_count, to_string(x.shape())));
  }
  std::vector<int64_t> shape{x.shape()[0], x.shape()[1] / element_count(window.kernel)};
  shape.insert(shape.end(), image.begin(), image.end());
  // This also refuses a shape that is too large to count.
  const Tensor blank = expand(call.scalar(0, x.dtype()), shape);
  if (x.element_count() == 0) return {blank};
  const int64_t planes = shape[0] * shape[1];
  if (x.dtype() == DType::boolean || !suits_overlap_add(window, image))
    return {reshape(scattered_columns(call, window, image, blocks, planes), shape)};
  std::vector<int64_t> unfolded{planes};
  unfolded.insert(unfolded.end(), window.kernel.begin(), window.kernel.end());
  unfolded.insert(unfolded.end(), blocks.begin(), blocks.end());
  const Tensor sums = in_slabs_of(reshape(x, unfolded), 0, [&](const Tensor& columns) {
    return as_dtype(overlap_add(call, widened_if_half(columns), window, image), x.dtype());
  });
  return {reshape(sums, shape)};
}

}  // namespace

Translations block_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Col2Im", 18, col2im_node, {data, known, known}, "dilations pads strides"},
      {"DepthToSpace", 6, depth_to_space_node, {data}, "blocksize"},
      {"DepthToSpace", 11, depth_to_space_node, {data}, "blocksize mode", check_depth_order},
      {"SpaceToDepth", 6, space_to_depth_node, {data}, "blocksize"},
      {"SpaceToDepth", 28, space_to_depth_node, {data}, "blocksize mode", check_depth_order},
  };
  return table;
}

}  // namespace opdock::onnx
