#include "operators/image.hpp"

#include "operators/choice.hpp"

namespace opdock::onnx {
namespace {

AutoPad auto_pad_of(const Attributes& attributes) {
  if (attributes.text("auto_pad", "").empty()) return AutoPad::given;
  return choice_of(attributes, "auto_pad", AutoPad::given,
                   {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void check_axis_count(size_t count) {
  if (count > 3) unsupported("a window of more than 3 axes");
}

}  // namespace

void check_window(const Attributes& attributes) {
  auto_pad_of(attributes);
  check_axis_count(attributes.integers("kernel_shape").size());
}

int64_t channel_count(const Tensor& x) {
  if (x.rank() >= 2) return x.shape()[1];
  reject(fmt::format("the input must be [batch, channels, ...], but is {}", to_string(x.shape())));
}

Ints spatial_extents(const Tensor& x) {
  if (x.rank() >= 3) return x.shape().subspan(2);
  reject(fmt::format("the input must be [batch, channels, ...] with a spatial axis, but is {}",
                     to_string(x.shape())));
}

std::vector<int64_t> spatial_axes(const Tensor& x) {
  return axes_between(2, 2 + std::ssize(spatial_extents(x)));
}

std::vector<int64_t> bounded_list(std::string_view name, Ints values, size_t count, int64_t least) {
  std::vector<int64_t> list = values.to_vector();
  if (list.empty()) list.assign(count, least);
  const auto is_valid = [&](int64_t value) { return value >= least && value < int64_t{1} << 31; };
  if (list.size() != count || !std::all_of(list.begin(), list.end(), is_valid)) {
    reject(
        fmt::format("{} must be {} and below 2^31, and have {} entries for this input, but is {}",
                    name, least == 0 ? "at least 0" : "positive", count, to_string(values)));
  }
  return list;
}

WindowSettings::WindowSettings(const Attributes& attributes, Ints kernel_shape, size_t count)
    : auto_pad(auto_pad_of(attributes)),
      kernel(bounded_list("the kernel's shape", kernel_shape, count, 1)),
      strides(bounded_list("strides", attributes.integers("strides"), count, 1)),
      dilations(bounded_list("dilations", attributes.integers("dilations"), count, 1)),
      pads(2 * count) {
  if (kernel_shape.empty()) reject("the kernel's shape is missing; it needs each spatial axis");
  if (auto_pad == AutoPad::given)
    pads = bounded_list("pads", attributes.integers("pads"), 2 * count, 0);
}

void WindowSettings::pad_for(Ints extents) {
  if (auto_pad == AutoPad::given || auto_pad == AutoPad::valid) return;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t from_last_start = (extents[axis] - 1) % strides[axis] + 1;
    const int64_t both = std::max<int64_t>(dilated_kernel(axis) - from_last_start, 0);
    pads[axis] = auto_pad == AutoPad::same_upper ? both / 2 : both - both / 2;
    pads[axis + extents.size()] = both - pads[axis];
  }
}

int64_t WindowSettings::span(size_t axis, int64_t windows) const {
  if (windows > (int64_t{1} << 60) / strides[axis])
    reject(fmt::format("with strides of {}, the result would be too large", to_string(strides)));
  return (windows - 1) * strides[axis] + dilated_kernel(axis);
}

WindowSettings filter_window(const Attributes& attributes, const Tensor& x, const Tensor& weight) {
  const Ints kernel = weight.shape().subspan(std::min<size_t>(2, weight.shape().size()));
  check_axis_count(kernel.size());
  const std::vector<int64_t> declared = attributes.integers("kernel_shape");
  if (!declared.empty() && Ints(declared) != kernel) {
    reject(fmt::format("kernel_shape is {}, but the weight is {}", to_string(declared),
                       to_string(weight.shape())));
  }
  return {attributes, kernel, spatial_extents(x).size()};
}

Tensor with_channels_first(const Tensor& x) {
  std::vector<int64_t> order = axes_between(0, 2 + std::ssize(spatial_extents(x)));
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return permute(x, order);
}

Tensor with_channels_last(const Tensor& x) {
  std::vector<int64_t> order = axes_between(0, 2 + std::ssize(spatial_extents(x)));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return permute(x, order);
}

}  // namespace opdock::onnx
