// Convolution and pooling.
#include <fmt/core.h>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

enum class Padding : uint8_t { given, valid, same_upper, same_lower };

Padding padding_of(const Attributes& attributes) {
  const std::string name = attributes.text("auto_pad", "NOTSET");
  if (name == "NOTSET" || name.empty()) return Padding::given;
  if (name == "VALID") return Padding::valid;
  if (name == "SAME_UPPER") return Padding::same_upper;
  if (name == "SAME_LOWER") return Padding::same_lower;
  reject(fmt::format("auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not '{}'", name));
}

void check_window(const Attributes& attributes) {
  padding_of(attributes);
  if (attributes.integers("kernel_shape").size() > 3) unsupported("a window of more than 3 axes");
}

void check_max_pool(const Attributes& attributes) {
  check_window(attributes);
  if (attributes.node().needs_output(1)) unsupported("the output Indices");
}

/// Bounded so that the arithmetic of padding cannot overflow.
std::vector<int64_t> per_axis(std::string_view name, std::vector<int64_t> values, size_t count) {
  if (values.empty()) values.assign(count, 1);
  const auto is_valid = [](int64_t value) { return value > 0 && value < int64_t{1} << 31; };
  if (values.size() != count || !std::all_of(values.begin(), values.end(), is_valid)) {
    reject(
        fmt::format("{} must be positive and have {} entries, one for each spatial axis, but is {}",
                    name, count, to_string(values)));
  }
  return values;
}

std::vector<int64_t> pads_of(const NodeCall& call, Ints kernel) {
  const Padding padding = padding_of(call);
  if (padding == Padding::given) return call.integers("pads");
  const Ints shape = call.input(0).shape();
  // The operator itself explains a missing spatial axis.
  if (padding == Padding::valid || shape.size() < 3) return {};
  const size_t count = shape.size() - 2;
  const std::vector<int64_t> window = per_axis("the kernel's shape", kernel.to_vector(), count);
  const std::vector<int64_t> strides = per_axis("strides", call.integers("strides"), count);
  const std::vector<int64_t> dilations = per_axis("dilations", call.integers("dilations"), count);
  std::vector<int64_t> pads(2 * count);
  for (size_t axis = 0; axis < count; ++axis) {
    const int64_t reach = (window[axis] - 1) * dilations[axis] + 1;
    const int64_t from_last_start = (shape[axis + 2] - 1) % strides[axis] + 1;
    const int64_t both = std::max<int64_t>(reach - from_last_start, 0);
    pads[axis] = padding == Padding::same_upper ? both / 2 : both - both / 2;
    pads[axis + count] = both - pads[axis];
  }
  return pads;
}

Results conv_node(const NodeCall& call) {
  const Tensor& weight = call.input(1);
  const Ints kernel = weight.shape().subspan(std::min<size_t>(2, weight.shape().size()));
  const std::vector<int64_t> declared = call.integers("kernel_shape");
  if (!declared.empty() && Ints(declared) != kernel) {
    reject(fmt::format("kernel_shape is {}, but the weight is {}", to_string(declared),
                       to_string(weight.shape())));
  }
  return {conv(call.input(0), weight, call.input(2), call.integers("strides"),
               pads_of(call, kernel), call.integers("dilations"), call.integer("group", 1))};
}

Results max_pool_node(const NodeCall& call) {
  const std::vector<int64_t> kernel = call.integers("kernel_shape");
  // With auto_pad, the standard's formulas give one size in both modes.
  const bool ceil_mode = call.flag("ceil_mode") && padding_of(call) == Padding::given;
  return {max_pool(call.input(0), kernel, call.integers("strides"), pads_of(call, kernel),
                   call.integers("dilations"), ceil_mode)};
}

}  // namespace

Translations window_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Conv",
       6,
       conv_node,
       {data, data, optional_data},
       "auto_pad kernel_shape pads strides dilations group",
       check_window},
      {"MaxPool", 6, max_pool_node, {data}, "auto_pad kernel_shape pads strides", check_max_pool},
      {"MaxPool",
       8,
       max_pool_node,
       {data},
       "auto_pad kernel_shape pads strides storage_order",
       check_max_pool,
       2},
      {"MaxPool",
       10,
       max_pool_node,
       {data},
       "auto_pad kernel_shape pads strides storage_order dilations ceil_mode",
       check_max_pool,
       2},
  };
  return table;
}

}  // namespace opdock::onnx
