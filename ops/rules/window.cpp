#include <opdock/generated/definitions/window.hpp>

#include "rules/shapes.hpp"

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

}  // namespace

void conv(const sdk::ConvArgs& args, Inference& inference) {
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
  if (weight.extent(1) != x.extent(1) / groups)
    fail("the weight's axis 1 must be channels / groups");
  if (args.bias() && args.bias().shape() != Ints{weight.extent(0)}) {
    refuse("bias must be [{}], one for each filter, but is {}", weight.extent(0),
           to_string(args.bias().shape()));
  }
  const Walk walk(args, "the weight's window", weight.shape().subspan(2), inference);
  Shape shape{x.extent(0), weight.extent(0)};
  for (size_t axis = 0; axis < walk.axes(); ++axis) shape.push_back(walk.positions(axis, false));
  inference.set_output(shape);
}

void max_pool(const sdk::MaxPoolArgs& args, Inference& inference) {
  check_rank(args.x());
  if (args.window().empty()) refuse("'window' is empty; give an extent for each spatial axis");
  const Walk walk(args, "window", args.window(), inference);
  Shape shape{args.x().extent(0), args.x().extent(1)};
  for (size_t axis = 0; axis < walk.axes(); ++axis) {
    shape.push_back(walk.positions(axis, args.ceil_mode()));
    walk.refuse_empty_windows(axis, shape.back());
  }
  inference.set_output(shape);
}

}  // namespace opdock::rules
