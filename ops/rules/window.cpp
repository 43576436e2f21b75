#include <opdock/generated/definitions/integer_products.hpp>
#include <opdock/generated/definitions/training.hpp>
#include <opdock/generated/definitions/window.hpp>

#include "rules/products.hpp"

namespace opdock::rules {
namespace {

/// Far above any real window, and low enough that no product below overflows.
constexpr int64_t max_setting = int64_t{1} << 24;

/// `least` throughout if none is given.
Shape per_axis(std::string_view name, Ints given, size_t count, int64_t least) {
  if (given.empty()) return Shape(count, least);
  if (given.size() != count)
    refuse("'{}' needs {} values for this input, but is {}", name, count, to_string(given));
  if (std::ranges::min(given) < least || std::ranges::max(given) > max_setting) {
    refuse("'{}' is {}, but each must be from {} to {}", name, to_string(given), least,
           max_setting);
  }
  return given.to_vector();
}

/// A window's walk over the spatial axes of x. Kernels get its lists at full length.
class Walk {
 public:
  template <class Args>
  Walk(const Args& args, std::string_view window_name, Ints window, Inference& inference)
      : input_(args.x().shape().subspan(2)),
        window_(per_axis(window_name, window, input_.size(), 1)),
        strides_(per_axis("strides", args.strides(), input_.size(), 1)),
        pads_(per_axis("pads", args.pads(), 2 * input_.size(), 0)),
        dilations_(per_axis("dilations", args.dilations(), input_.size(), 1)) {
    inference.set_argument(Args::strides_index, box(strides_));
    inference.set_argument(Args::pads_index, box(pads_));
    inference.set_argument(Args::dilations_index, box(dilations_));
  }

  size_t axes() const { return input_.size(); }

  int64_t positions(size_t axis, bool ceil_mode) const {
    const int64_t reach = (window_[axis] - 1) * dilations_[axis] + 1;
    const int64_t padded = input_[axis] + pads_[axis] + pads_[axes() + axis];
    const int64_t slack = padded - reach + (ceil_mode ? strides_[axis] - 1 : 0);
    if (slack < 0) {
      refuse("the window spans {} along axis {}, but the padded input only {}; pad more", reach,
             axis + 2, padded);
    }
    const int64_t last = slack / strides_[axis];
    return ceil_mode && last > 0 && last * strides_[axis] >= input_[axis] + pads_[axis] ? last
                                                                                        : last + 1;
  }

  /// The extent that a transposed walk fills.
  int64_t covered(size_t axis, int64_t added) const {
    if (input_[axis] - 1 > max_extent / strides_[axis])
      refuse("along axis {}, the result would be too large; use smaller strides", axis + 2);
    const int64_t whole =
        (input_[axis] - 1) * strides_[axis] + (window_[axis] - 1) * dilations_[axis] + 1 + added;
    const int64_t cut = pads_[axis] + pads_[axes() + axis];
    if (cut >= whole)
      refuse("along axis {}, the pads cut {} of only {} outputs; pad less", axis + 2, cut, whole);
    return whole - cut;
  }

  /// Only windows that start in the padding can miss the input.
  void refuse_empty_windows(size_t axis, int64_t count) const {
    bool misses = (count - 1) * strides_[axis] - pads_[axis] >= input_[axis];
    for (int64_t i = 0; i < count && i * strides_[axis] < pads_[axis] && !misses; ++i) {
      const int64_t before = pads_[axis] - i * strides_[axis];
      const int64_t first_tap = (before + dilations_[axis] - 1) / dilations_[axis];
      misses = first_tap >= window_[axis] || first_tap * dilations_[axis] - before >= input_[axis];
    }
    if (misses)
      refuse("along axis {}, a window holds nothing but padding; use smaller pads than {}",
             axis + 2, to_string(pads_));
  }

 private:
  Ints input_;
  Shape window_;
  Shape strides_;
  Shape pads_;
  Shape dilations_;
};

void check_rank(Operand x) {
  if (x.rank() >= 3 && x.rank() <= 5) return;
  refuse("x must be [batch, channels] and 1 to 3 spatial axes, but is {}", to_string(x.shape()));
}

void refuse_empty_image(Operand x) {
  if (element_count(x.shape().subspan(2)) == 0)
    refuse("x is {}, but no spatial axis may be empty", to_string(x.shape()));
}

/// `values` may be absent.
void check_per_filter(std::string_view name, Operand values, int64_t filters) {
  if (values && values.shape() != Ints{filters}) {
    refuse("{} must be [{}], one for each filter, but is {}", name, filters,
           to_string(values.shape()));
  }
}

/// Gives the number of filters.
template <class Args>
int64_t check_filters(const Args& args, bool is_transposed) {
  const Operand x = args.x();
  const Operand weight = args.weight();
  const int64_t groups = args.groups();
  check_rank(x);
  const auto fail = [&](std::string_view problem) {
    refuse("{}: x is {}, weight is {}, groups is {}", problem, to_string(x.shape()),
           to_string(weight.shape()), groups);
  };
  if (weight.rank() != x.rank()) fail("x and weight must have the same rank");
  if (groups < 1 || x.extent(1) % groups != 0 || weight.extent(0) % groups != 0) {
    fail("groups must be positive, and divide both the channels and the filters");
  }
  if (is_transposed) {
    if (weight.extent(0) != x.extent(1)) fail("the weight's axis 0 must be the channels");
    if (weight.extent(1) > max_extent / groups) fail("there are too many filters");
  } else if (weight.extent(1) != x.extent(1) / groups) {
    fail("the weight's axis 1 must be channels / groups");
  }
  const int64_t filters = is_transposed ? weight.extent(1) * groups : weight.extent(0);
  if constexpr (!requires { args.x_zero_point(); }) check_per_filter("bias", args.bias(), filters);
  return filters;
}

template <class Args>
Walk walk_of_window(const Args& args, Inference& inference) {
  if (args.window().empty()) refuse("'window' is empty; give an extent for each spatial axis");
  return Walk(args, "window", args.window(), inference);
}

template <class Args>
void infer_pooling(const Args& args, bool pads_hold_elements, Inference& inference) {
  check_rank(args.x());
  const Walk walk = walk_of_window(args, inference);
  Shape shape{args.x().extent(0), args.x().extent(1)};
  for (size_t axis = 0; axis < walk.axes(); ++axis) {
    shape.push_back(walk.positions(axis, args.ceil_mode()));
    if (!pads_hold_elements) walk.refuse_empty_windows(axis, shape.back());
  }
  refuse_empty_image(args.x());
  inference.set_output(shape);
}

template <class Args>
Shape infer_convolution(const Args& args, Inference& inference) {
  const int64_t filters = check_filters(args, false);
  const Walk walk(args, "the weight's window", args.weight().shape().subspan(2), inference);
  Shape shape{args.x().extent(0), filters};
  for (size_t axis = 0; axis < walk.axes(); ++axis) shape.push_back(walk.positions(axis, false));
  inference.set_output(shape);
  return shape;
}

/// Gives the number of filters.
template <class Args>
int64_t infer_integer_convolution(const Args& args, Inference& inference) {
  const int64_t filters = infer_convolution(args, inference)[1];
  show_as_number(inference, "x_zero_point", args.x_zero_point());
  show_per_channel(inference, "weight_zero_point", args.weight_zero_point(), filters);
  return filters;
}

}  // namespace

void int_conv(const sdk::IntConvArgs& args, Inference& inference) {
  infer_integer_convolution(args, inference);
}

void quantized_conv(const sdk::QuantizedConvArgs& args, Inference& inference) {
  infer_requantization(args, infer_integer_convolution(args, inference), inference);
}

void conv(const sdk::ConvArgs& args, Inference& inference) { infer_convolution(args, inference); }

void fused_conv(const sdk::FusedConvArgs& args, Inference& inference) {
  const Shape shape = infer_convolution(args, inference);
  if (args.addend()) broadcast_input(inference, "addend", args.addend(), shape);
}

void fused_conv_affine(const sdk::FusedConvAffineArgs& args, Inference& inference) {
  const Shape shape = infer_convolution(args, inference);
  if (args.addend()) broadcast_input(inference, "addend", args.addend(), shape);
  check_per_filter("pre_shift", args.pre_shift(), shape[1]);
  check_per_filter("scale", args.scale(), shape[1]);
  check_per_filter("shift", args.shift(), shape[1]);
}

void conv_transpose(const sdk::ConvTransposeArgs& args, Inference& inference) {
  const int64_t filters = check_filters(args, true);
  refuse_empty_image(args.x());
  const Walk walk(args, "the weight's window", args.weight().shape().subspan(2), inference);
  const Shape added = per_axis("output_pads", args.output_pads(), walk.axes(), 0);
  inference.set_argument(sdk::ConvTransposeArgs::output_pads_index, box(added));
  Shape shape{args.x().extent(0), filters};
  for (size_t axis = 0; axis < walk.axes(); ++axis)
    shape.push_back(walk.covered(axis, added[axis]));
  inference.set_output(shape);
}

void conv_weight_gradient(const sdk::ConvWeightGradientArgs& args, Inference& inference) {
  const Operand x = args.x();
  const Operand gradient = args.gradient();
  const int64_t groups = args.groups();
  check_rank(x);
  const int64_t filters = gradient.rank() > 1 ? gradient.extent(1) : 0;
  if (groups < 1 || x.extent(1) % groups != 0 || filters % groups != 0) {
    refuse("'groups' is {}, but must be a divisor of the {} channels and the {} filters", groups,
           x.extent(1), filters);
  }
  const Walk walk = walk_of_window(args, inference);
  Shape result{x.extent(0), filters};
  Shape weight{filters, x.extent(1) / groups};
  for (size_t axis = 0; axis < walk.axes(); ++axis) {
    result.push_back(walk.positions(axis, false));
    weight.push_back(args.window()[axis]);
  }
  check_shape("gradient", gradient, result);
  inference.set_output(weight);
}

void max_pool(const sdk::MaxPoolArgs& args, Inference& inference) {
  infer_pooling(args, false, inference);
}

void argmax_pool(const sdk::ArgmaxPoolArgs& args, Inference& inference) {
  infer_pooling(args, false, inference);
}

void avg_pool(const sdk::AvgPoolArgs& args, Inference& inference) {
  infer_pooling(args, args.count_pads(), inference);
}

}  // namespace opdock::rules
