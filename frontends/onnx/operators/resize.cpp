// Resize and Upsample, one axis at a time.
//
// Note [Resize in f32]
// The standard does not say how exactly to work out a size or the nearest element, yet a scale such
// as 0.7 is seldom meant as the f32 that stands for it. Both are worked out in f32, as ONNX Runtime
// does, so that 10 elements become the 7 that the exporter saw. That happens on the host, so every
// device picks the same elements.
#include <cmath>

#include "operators/choice.hpp"
#include "operators/image.hpp"

namespace opdock::onnx {
namespace {

enum class ResizeMapping : uint8_t {
  half_pixel,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  crop,
  symmetric,
  shifted,
};
enum class NearestRounding : uint8_t { half_down, half_up, down, up };
enum class AspectPolicy : uint8_t { stretch, not_larger, not_smaller };

struct ResizeModes {
  explicit ResizeModes(const Attributes& attributes)
      : is_old(attributes.node().type == "Upsample" || attributes.opset() < 11),
        filter(is_old ? choice_of(attributes, "mode", ResizeFilter::nearest,
                                  {"nearest", attributes.opset() < 7 ? "bilinear" : "linear"})
                      : choice_of(attributes, "mode", ResizeFilter::nearest,
                                  {"nearest", "linear", "cubic"})),
        mapping(choice_of(attributes, "coordinate_transformation_mode",
                          is_old ? ResizeMapping::asymmetric : ResizeMapping::half_pixel,
                          {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                           "tf_crop_and_resize", "half_pixel_symmetric", "tf_half_pixel_for_nn"})),
        rounding(choice_of(attributes, "nearest_mode", NearestRounding::half_down,
                           {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        policy(choice_of(attributes, "keep_aspect_ratio_policy", AspectPolicy::stretch,
                         {"stretch", "not_larger", "not_smaller"})) {}

  bool is_old;
  ResizeFilter filter;
  ResizeMapping mapping;
  NearestRounding rounding;
  AspectPolicy policy;
};

void check_resize(const Attributes& attributes) { std::ignore = ResizeModes(attributes); }

struct ResizedAxis {
  int64_t axis = 0;
  int64_t extent = 0;
  int64_t size = 0;
  double scale = 1;
  /// The region of interest, as shares of the extent.
  double start = 0;
  double end = 1;
};

/// Output o lies at (o + shift) * times / over + offset.
struct ResizePositions {
  double shift = 0;
  double times = 1;
  double over = 1;
  double offset = 0;

  double step() const { return times / over; }
  double origin() const { return shift * step() + offset; }
  Tensor listed(const NodeCall& call, int64_t size, DType dtype) const {
    return (iota(size, dtype, call.host()) + shift) * times / over + offset;
  }
};

ResizePositions resize_positions(const ResizedAxis& along, ResizeMapping mapping) {
  const auto last = static_cast<double>(along.extent - 1);
  const auto size = static_cast<double>(along.size);
  switch (mapping) {
    case ResizeMapping::asymmetric: return {0, 1, along.scale, 0};
    case ResizeMapping::shifted: return {0.5, 1, along.scale, 0};
    case ResizeMapping::symmetric: return {0.5, 1, along.scale, (last - size / along.scale) / 2};
    case ResizeMapping::align_corners: return {0, last, std::max(size - 1, 1.0), 0};
    case ResizeMapping::crop:
      if (along.size == 1) return {0, 1, 1, (along.start + along.end) * last / 2};
      return {0, (along.end - along.start) * last, size - 1, along.start * last};
    default:
      if (along.size == 1 && mapping == ResizeMapping::pytorch_half_pixel) return {};
      return {0.5, 1, along.scale, -0.5};
  }
}

/// See Note [Resize in f32]. Beyond its reach, f32 could not tell neighbouring elements apart.
bool resizes_in_f32(int64_t extent) { return extent <= int64_t{1} << 23; }

int64_t scaled_extent(int64_t extent, double scale, double added) {
  double size = static_cast<double>(extent) * scale;
  const bool is_valid = scale > 0 && size < 0x1p58;
  if (!is_valid) reject(fmt::format("an extent of {} cannot be scaled by {}", extent, scale));
  if (resizes_in_f32(std::max(extent, static_cast<int64_t>(size))))
    size = static_cast<float>(extent) * static_cast<float>(scale);
  return static_cast<int64_t>(size + added);
}

/// Empty if the input is absent.
std::vector<double> resize_list(const NodeCall& call, size_t index) {
  const Tensor& list = call.input(index);
  if (!list || list.element_count() == 0) return {};
  if (list.element_count() > 2 * call.input(0).rank()) {
    reject(fmt::format("'{}' is {}, which is too long for an input of rank {}",
                       call.node().inputs[index], to_string(list.shape()), call.input(0).rank()));
  }
  return as_dtype(list, DType::f64).values<double>();
}

std::vector<double> resize_scales(const NodeCall& call, const ResizeModes& modes) {
  if (call.opset() < 7) return {1, 1, call.real("height_scale"), call.real("width_scale")};
  if (call.opset() >= 9) return resize_list(call, modes.is_old ? 1 : 2);
  const std::vector<float> scales = call.reals("scales");
  return {scales.begin(), scales.end()};
}

void keep_aspect_ratio(std::vector<ResizedAxis>& axes, AspectPolicy policy) {
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
  for (ResizedAxis& along : axes) {
    along.scale = policy == AspectPolicy::not_larger ? least.scale : most.scale;
    along.size = along.scale == 0 ? 0 : scaled_extent(along.extent, along.scale, 0.5);
  }
}

std::vector<ResizedAxis> resized_axes(const NodeCall& call, const ResizeModes& modes) {
  const Tensor& x = call.input(0);
  const std::vector<size_t> named =
      axis_indices(call.has("axes") ? call.integers("axes") : axes_between(0, x.rank()), x.rank());
  const std::vector<double> scales = resize_scales(call, modes);
  const std::vector<int64_t> sizes = call.known_integers(3);
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != named.size()) {
    reject(fmt::format("it needs either {0} scales or {0} sizes, but has {1} and {2}", named.size(),
                       scales.size(), sizes.size()));
  }
  const bool crops = modes.mapping == ResizeMapping::crop;
  const std::vector<double> roi = crops ? resize_list(call, 1) : std::vector<double>();
  if (!roi.empty() && roi.size() != 2 * named.size()) {
    reject(fmt::format("tf_crop_and_resize needs a roi of {} numbers, but has {}", 2 * named.size(),
                       roi.size()));
  }

  std::vector<ResizedAxis> axes(named.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& along = axes[i];
    along = {static_cast<int64_t>(named[i]), x.shape()[named[i]]};
    along.size = sizes.empty() ? scaled_extent(along.extent, scales[i], 0) : sizes[i];
    if (along.size < 0 || (along.size > 0 && along.extent == 0))
      reject(fmt::format("an extent of {} cannot be resized to {}", along.extent, along.size));
    if (call.node().type == "Upsample" && scales[i] < 1)
      reject(fmt::format("a scale is {}, but must be 1 or more; export with opset 11 or later",
                         scales[i]));
    if (along.extent > 0) {
      along.scale = sizes.empty()
                        ? scales[i]
                        : static_cast<double>(along.size) / static_cast<double>(along.extent);
    }
    if (!roi.empty()) std::tie(along.start, along.end) = std::pair(roi[i], roi[axes.size() + i]);
  }
  if (!sizes.empty() && modes.policy != AspectPolicy::stretch)
    keep_aspect_ratio(axes, modes.policy);
  // What shrinks goes first, so that no step is larger than both the input and the result. The
  // inner axis, which is the slowest to resize, is then met where the tensor is smallest.
  std::ranges::sort(axes, {}, [](const ResizedAxis& along) {
    return along.size < along.extent ? std::pair(0, along.axis) : std::pair(1, -along.axis);
  });
  return axes;
}

Tensor nearest_elements(const NodeCall& call, const ResizeModes& modes, const ResizedAxis& along,
                        const ResizePositions& positions) {
  NearestRounding rounding = modes.rounding;
  if (modes.is_old) rounding = along.scale < 1 ? NearestRounding::up : NearestRounding::down;
  // With sizes, a position halfway between two elements is exactly that, whatever f32 makes of it.
  const bool finds_ties = rounding <= NearestRounding::half_up && !call.known_integers(3).empty();
  const double half = finds_ties ? 0.5 + 1e-4 / static_cast<double>(along.size) : 0.5;
  const bool is_short = !finds_ties && resizes_in_f32(std::max(along.extent, along.size));
  const Tensor at =
      as_dtype(positions.listed(call, along.size, is_short ? DType::f32 : DType::f64), DType::f64);
  const Tensor whole = rounding == NearestRounding::half_down ? ceil(at - half)
                       : rounding == NearestRounding::half_up ? floor(at + half)
                       : rounding == NearestRounding::down    ? floor(at)
                                                              : ceil(at);
  return minimum(maximum(cast(whole, DType::i64), 0), along.extent - 1);
}

/// Whether the nearest elements are all those of the axis, each equally often.
bool repeats_each_element(const Tensor& elements, const ResizedAxis& along) {
  if (along.size % along.extent != 0 || !resizes_in_f32(along.size) || elements.is_placeholder())
    return false;
  const int64_t times = along.size / along.extent;
  const std::vector<int64_t> found = elements.values<int64_t>();
  for (int64_t place = 0; place < along.size; ++place) {
    if (found[place] != place / times) return false;
  }
  return true;
}

Tensor resized_along(const NodeCall& call, const ResizeModes& modes, const Tensor& x,
                     const ResizedAxis& along) {
  if (along.size == 0) return slice(x, along.axis, 0, 0);
  const ResizePositions positions = resize_positions(along, modes.mapping);
  const double origin = positions.origin();
  const double step = along.size == 1 ? 1 : positions.step();
  if (along.size == along.extent && origin == 0 && step == 1) return x;
  if (modes.filter == ResizeFilter::nearest) {
    const Tensor elements = nearest_elements(call, modes, along, positions);
    // Unlike `take`, this checks no indices, and keeps the channels last.
    if (x.dtype() == DType::f32 && repeats_each_element(elements, along))
      return resize(x, along.size, along.axis, ResizeFilter::nearest);
    return take(x, elements, along.axis);
  }

  const double farthest = 1 + std::abs(origin) + std::abs(step) * static_cast<double>(along.size);
  if (!std::isfinite(farthest) || farthest > 0x1p50)
    reject(fmt::format("along axis {}, the size or the roi is out of all proportion", along.axis));
  // As many binary places as `resize` has room for.
  const int places = 59 - std::ilogb(farthest);
  const auto fixed = [&](double value) -> int64_t {
    return std::llround(std::ldexp(value, places));
  };
  return resize(x, along.size, along.axis, modes.filter, {fixed(origin), fixed(step), fixed(1)},
                call.flag("antialias") ? std::max(1 / along.scale, 1.0) : 1.0,
                call.real("cubic_coeff_a", -0.75F), call.flag("exclude_outside"));
}

/// Fills the outputs that a region of interest puts outside the input.
Tensor extrapolated(const NodeCall& call, const Tensor& y, const ResizedAxis& along) {
  if (std::min(along.start, along.end) >= 0 && std::max(along.start, along.end) <= 1) return y;
  const Tensor at =
      resize_positions(along, ResizeMapping::crop).listed(call, along.size, DType::f64);
  const auto last = static_cast<double>(along.extent - 1);
  // So that rounding cannot push the first or last element out.
  const double slack = last * 1e-12;
  const Tensor is_outside = logical_or(less(at, -slack), greater(at, last + slack));
  const Tensor value =
      cast(call.scalar(call.real("extrapolation_value", 0.0F), DType::f32), y.dtype());
  return where(padded_to_rank(is_outside, y.rank() - along.axis), value, y);
}

Results resize_node(const NodeCall& call) {
  const ResizeModes modes(call);
  const std::vector<ResizedAxis> axes = resized_axes(call, modes);
  const Tensor& x = call.input(0);
  const bool blends = modes.filter != ResizeFilter::nearest;
  Tensor y = blends ? as_real(x) : x;
  for (const ResizedAxis& along : axes) y = resized_along(call, modes, y, along);
  if (blends) y = rounded_to(y, x.dtype());
  for (const ResizedAxis& along : axes) y = extrapolated(call, y, along);
  return {y};
}

}  // namespace

Translations resize_translations() {
  using enum Use;
  constexpr std::string_view of_11 =
      "mode coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
      "nearest_mode";
  constexpr std::string_view of_18 =
      "mode coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
      "nearest_mode "
      "antialias axes keep_aspect_ratio_policy";
  static constexpr Translation table[] = {
      {"Resize", 10, resize_node, {data, known}, "mode", check_resize},
      {"Resize",
       11,
       resize_node,
       {data, optional_known, optional_known, optional_known},
       of_11,
       check_resize},
      {"Resize",
       18,
       resize_node,
       {data, optional_known, optional_known, optional_known},
       of_18,
       check_resize},
      {"Upsample", 6, resize_node, {data}, "mode height_scale width_scale", check_resize},
      {"Upsample", 7, resize_node, {data}, "mode scales", check_resize},
      {"Upsample", 9, resize_node, {data, known}, "mode", check_resize},
  };
  return table;
}

}  // namespace opdock::onnx
