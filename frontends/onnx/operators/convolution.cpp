// Convolutions: plain, transposed and deformable.
#include <fmt/core.h>

#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

Results conv_node(const NodeCall& call) {
  WindowSettings window = filter_window(call, call.input(0), call.input(1));
  window.pad_for(spatial_extents(call.input(0)));
  return {conv(call.input(0), call.input(1), call.input(2), window.strides, window.pads,
               window.dilations, call.integer("group", 1))};
}

Results conv_transpose_node(const NodeCall& call) {
  WindowSettings window = filter_window(call, call.input(0), call.input(1));
  const Ints extents = spatial_extents(call.input(0));
  const size_t count = extents.size();
  std::vector<int64_t> added =
      bounded_list("output_padding", call.integers("output_padding"), count, 0);
  std::vector<int64_t> wanted = call.integers("output_shape");
  // Some exporters list the batch and the channels too.
  if (wanted.size() == count + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) wanted = bounded_list("output_shape", wanted, count, 1);
  const bool is_upper = window.auto_pad == AutoPad::same_upper;
  if (!wanted.empty() || is_upper || window.auto_pad == AutoPad::same_lower) {
    for (size_t axis = 0; axis < count; ++axis) {
      const int64_t whole = window.span(axis, extents[axis]) + added[axis];
      const int64_t size = wanted.empty() ? extents[axis] * window.strides[axis] : wanted[axis];
      const int64_t cut = std::max<int64_t>(whole - size, 0);
      added[axis] += std::max<int64_t>(size - whole, 0);
      window.pads[axis] = is_upper ? cut / 2 : cut - cut / 2;
      window.pads[axis + count] = cut - window.pads[axis];
    }
  }
  return {conv_transpose(call.input(0), call.input(1), call.input(2), window.strides, window.pads,
                         window.dilations, call.integer("group", 1), added)};
}

/// A deformable convolution's offsets or mask, as [batch * offset groups, taps * each, outputs...].
Tensor by_offset_group(const NodeCall& call, size_t input, int64_t each, Ints result_shape) {
  const int64_t taps = element_count(call.input(1).shape().subspan(2));
  const int64_t groups = call.integer("offset_group", 1);
  const Tensor& given = call.input(input);
  std::vector<int64_t> shape = result_shape.to_vector();
  shape[1] = groups * taps * each;
  if (given.shape() != Ints(shape)) {
    reject(fmt::format("'{}' must be {}, but is {}", call.node().inputs[input], to_string(shape),
                       to_string(given.shape())));
  }
  shape[0] *= groups;
  shape[1] /= groups;
  return reshape(as_real(given), shape);
}

/// Where one tap of each window samples the image, as a grid.
Tensor deformed_grid(const NodeCall& call, const WindowSettings& window, const Tensor& offsets,
                     int64_t tap) {
  const Ints extents = spatial_extents(call.input(0));
  const int64_t count = std::ssize(extents);
  std::vector<Tensor> coordinates;
  int64_t rest = tap;
  for (int64_t axis = count; axis-- > 0; rest /= window.kernel[axis]) {
    const int64_t start = rest % window.kernel[axis] * window.dilations[axis] - window.pads[axis];
    const Tensor places =
        iota(offsets.shape()[axis + 2], offsets.dtype(), call.host()) * window.strides[axis] +
        start;
    const Tensor from_middle =
        select(offsets, 1, tap * count + axis) +
        padded_to_rank(places - static_cast<double>(extents[axis] - 1) / 2, count - axis);
    coordinates.push_back(
        padded_to_rank(from_middle / (static_cast<double>(extents[axis]) / 2), count + 2));
  }
  return concat(coordinates, -1);
}

// For each tap, the image is sampled and goes through a convolution of one tap.
Results deform_conv_node(const NodeCall& call) {
  const WindowSettings window = filter_window(call, call.input(0), call.input(1));
  const Tensor x = as_real(call.input(0));
  const Tensor weight = as_real(call.input(1));
  const int64_t groups = call.integer("group", 1);
  // It checks the operands and gives the shape. Nothing reads it, so no plan runs it.
  const Tensor plain =
      conv(x, weight, call.input(3), window.strides, window.pads, window.dilations, groups);
  const int64_t channels = x.shape()[1];
  const int64_t offset_groups = call.integer("offset_group", 1);
  if (offset_groups < 1 || offset_groups > channels || channels % offset_groups != 0)
    reject(fmt::format("offset_group must divide the {} channels, but is {}", channels,
                       offset_groups));
  constexpr int64_t most_taps = 4096;
  if (std::ranges::max(window.kernel) > most_taps || element_count(window.kernel) > most_taps)
    unsupported("a deformable window of more than 4096 taps");
  const Tensor offsets = by_offset_group(call, 2, std::ssize(window.kernel), plain.shape());
  const Tensor mask = call.input(4) ? by_offset_group(call, 4, 1, plain.shape()) : Tensor();

  std::vector<int64_t> grouped = x.shape().to_vector();
  grouped[0] *= offset_groups;
  grouped[1] /= offset_groups;
  // With the channels last, a sample reads dense vectors, and is laid out as a convolution wants
  // it.
  const Tensor images = with_channels_first(copy(with_channels_last(reshape(x, grouped))));
  std::vector<int64_t> sampled = plain.shape().to_vector();
  sampled[1] = channels;
  const int64_t taps = element_count(window.kernel);
  const Tensor filters = reshape(weight, {weight.shape()[0], weight.shape()[1], taps});
  Tensor sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    Tensor samples = grid_sample(images, deformed_grid(call, window, offsets, tap));
    if (mask) samples = samples * slice(mask, 1, tap, tap + 1);
    const Tensor term =
        conv(reshape(samples, sampled), padded_to_rank(select(filters, 2, tap), x.rank()),
             tap == 0 ? call.input(3) : Tensor(), {}, {}, {}, groups);
    sum = sum ? sum + term : term;
  }
  return {as_dtype(sum, call.input(0).dtype())};
}

}  // namespace

Translations convolution_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Conv",
       6,
       conv_node,
       {data, data, optional_data},
       "auto_pad kernel_shape pads strides dilations group",
       check_window},
      {"ConvTranspose",
       6,
       conv_transpose_node,
       {data, data, optional_data},
       "auto_pad kernel_shape pads strides dilations group output_padding output_shape",
       check_window},
      {"DeformConv",
       19,
       deform_conv_node,
       {data, data, data, optional_data, optional_data},
       "kernel_shape pads strides dilations group offset_group",
       check_window},
  };
  return table;
}

}  // namespace opdock::onnx
