// Pooling, its inverse, and normalisation over a window of channels.
#include <fmt/core.h>

#include "operators/image.hpp"
#include "operators/slabs.hpp"
#include "operators/vector_norm.hpp"

namespace opdock::onnx {
namespace {

struct PoolWindow : WindowSettings {
  explicit PoolWindow(const NodeCall& call)
      : WindowSettings(call, call.integers("kernel_shape"), spatial_extents(call.input(0)).size()),
        // With auto_pad, the standard's formulas give one size in both modes.
        ceil_mode(call.flag("ceil_mode") && auto_pad == AutoPad::given) {
    pad_for(spatial_extents(call.input(0)));
  }

  bool ceil_mode;
};

/// From row-major indices into an image to column-major ones.
Tensor in_column_major(Tensor places, Ints extents) {
  Tensor result;
  for (size_t axis = extents.size(); axis-- > 0;) {
    const Tensor index = trunc_mod(places, extents[axis]);
    result = result ? result * extents[axis] + index : index;
    places = trunc_div(places, extents[axis]);
  }
  return result;
}

Results max_pool_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const PoolWindow window(call);
  const Tensor largest =
      max_pool(x, window.kernel, window.strides, window.pads, window.dilations, window.ceil_mode);
  if (!call.node().needs_output(1)) return {largest};
  const Ints extents = spatial_extents(x);
  const Ints images = x.shape().first(2);
  const Tensor starts = padded_to_rank(
      reshape(iota(element_count(images), DType::i64, call.host()) * element_count(extents),
              images),
      x.rank());
  const int64_t axis = images[0] > 1 ? 0 : 1;
  const double bytes = sizeof(int64_t) * static_cast<double>(largest.element_count());
  return {largest, in_slabs(images[axis], axis, bytes, [&](int64_t begin, int64_t end) {
            Tensor places = argmax_pool(slice(x, axis, begin, end), window.kernel, window.strides,
                                        window.pads, window.dilations, window.ceil_mode);
            if (call.flag("storage_order")) places = in_column_major(places, extents);
            return places + slice(starts, axis, begin, end);
          })};
}

// The indices are those of MaxPool, so they count in a tensor of the result's shape.
Results max_unpool_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const PoolWindow window(call);
  std::vector<int64_t> shape = x.shape().to_vector();
  for (size_t axis = 0; axis < window.kernel.size(); ++axis)
    shape[axis + 2] = window.span(axis, shape[axis + 2]) - window.both_pads(axis);
  if (call.input(2)) shape = call.known_integers(2);
  if (call.input(1).shape() != x.shape() || std::ssize(shape) != x.rank() ||
      std::ranges::min(shape) < 0) {
    reject(
        fmt::format("the indices must have the shape of the input, and the result its rank and no "
                    "negative extent; "
                    "but the input is {}, the indices are {} and the result would be {}",
                    to_string(x.shape()), to_string(call.input(1).shape()), to_string(shape)));
  }
  const Tensor blank = expand(call.scalar(0, x.dtype()), shape);
  return {reshape(scatter(flattened(blank, 0), flattened(call.input(1), 0), flattened(x, 0), 1),
                  shape)};
}

Results average_pool_node(const NodeCall& call) {
  const PoolWindow window(call);
  return {avg_pool(call.input(0), window.kernel, window.strides, window.pads, window.dilations,
                   window.ceil_mode, call.flag("count_include_pad"))};
}

int64_t pool_exponent(const Attributes& attributes) {
  const int64_t p = attributes.integer("p", 2);
  if (p < 1) reject(fmt::format("p must be positive, but is {}", p));
  return p;
}

/// For steps on each plane of an image. The batch is cut if it can be, since the channels may be
/// last.
Tensor in_slabs_of_planes(const Tensor& x, const std::function<Tensor(const Tensor&)>& compute) {
  return in_slabs_of(x, channel_count(x) > 1 && x.shape()[0] == 1 ? 1 : 0, compute);
}

Results global_lp_pool_node(const NodeCall& call) {
  return {in_slabs_of_planes(call.input(0), [&](const Tensor& x) {
    const VectorNorm norm(as_real(x), spatial_axes(x), pool_exponent(call));
    return as_dtype(norm.unit * norm.root, x.dtype());
  })};
}

// More padding stands in for ceil_mode, so that every mean is of a whole window.
Results lp_pool_node(const NodeCall& call) {
  PoolWindow window(call);
  const Ints extents = spatial_extents(call.input(0));
  double taps = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    taps *= static_cast<double>(window.kernel[axis]);
    if (window.ceil_mode) window.pads[extents.size() + axis] += window.strides[axis] - 1;
  }
  const int64_t p = pool_exponent(call);
  Tensor means = in_slabs_of_planes(call.input(0), [&](const Tensor& x) {
    return avg_pool(pow(abs(as_real(x)), p), window.kernel, window.strides, window.pads,
                    window.dilations, false, true);
  });
  for (int64_t axis = 0; window.ceil_mode && axis < std::ssize(extents); ++axis) {
    const int64_t last = means.shape()[axis + 2] - 1;
    if (last * window.strides[axis] >= extents[axis] + window.pads[axis])
      means = slice(means, axis + 2, 0, last);
  }
  const Tensor sums = means * taps;
  return {
      as_dtype(p == 2 ? sqrt(sums) : pow(sums, 1 / static_cast<double>(p)), call.input(0).dtype())};
}

Results lrn_node(const NodeCall& call) {
  const Tensor x = as_real(call.input(0));
  const int64_t size = bounded_list("size", {call.integer("size")}, 1, 1)[0];
  const int64_t channels = channel_count(x);
  if (x.element_count() == 0) return {call.input(0)};
  const Tensor squares = reshape(x * x, {x.shape()[0], 1, channels, -1});
  const Tensor means =
      avg_pool(squares, {size, 1}, {}, {(size - 1) / 2, 0, size / 2, 0}, {}, false, true);
  const Tensor base =
      reshape(means, x.shape()) * call.real("alpha", 1e-4F) + call.real("bias", 1.0F);
  return {as_dtype(x / pow(base, call.real("beta", 0.75F)), call.input(0).dtype())};
}

}  // namespace

Translations pooling_translations() {
  using enum Use;
  // clang-format off
  static constexpr Translation table[] = {
      {"AveragePool", 6, average_pool_node, {data}, "auto_pad kernel_shape pads strides", check_window},
      {"AveragePool", 7, average_pool_node, {data},
       "auto_pad kernel_shape pads strides count_include_pad", check_window},
      {"AveragePool", 10, average_pool_node, {data},
       "auto_pad kernel_shape pads strides count_include_pad ceil_mode", check_window},
      {"AveragePool", 19, average_pool_node, {data},
       "auto_pad kernel_shape pads strides count_include_pad ceil_mode dilations", check_window},
      {"GlobalLpPool", 6, global_lp_pool_node, {data}, "p"},
      {"LpPool", 6, lp_pool_node, {data}, "auto_pad kernel_shape pads strides p", check_window},
      {"LpPool", 18, lp_pool_node, {data},
       "auto_pad kernel_shape pads strides p ceil_mode dilations", check_window},
      {"LRN", 6, lrn_node, {data}, "alpha beta bias size"},
      {"MaxPool", 6, max_pool_node, {data}, "auto_pad kernel_shape pads strides", check_window},
      {"MaxPool", 8, max_pool_node, {data},
       "auto_pad kernel_shape pads strides storage_order", check_window, 2},
      {"MaxPool", 10, max_pool_node, {data},
       "auto_pad kernel_shape pads strides storage_order dilations ceil_mode", check_window, 2},
      {"MaxUnpool", 9, max_unpool_node, {data, data, optional_known}, "kernel_shape pads strides"},
  };
  // clang-format on
  return table;
}

}  // namespace opdock::onnx
