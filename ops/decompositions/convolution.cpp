#include <functional>
#include <numeric>
#include <opdock/generated/definitions/integer_products.hpp>
#include <opdock/generated/definitions/window.hpp>

#include "decompositions/epilogue.hpp"
#include "decompositions/integer_steps.hpp"
#include "decompositions/taps.hpp"

namespace opdock::decompositions {
namespace {

/// `x` is [..., groups, channels], and `filters` is [groups, channels, filters].
Operand through_filters(Builder& b, Operand x, Operand filters) {
  if (x.extent(-1) == 1) return b.mul(x, b.select(filters, 1, 0));
  Shape shape = x.shape().to_vector();
  shape.back() = filters.extent(2);
  const Operand rows = b.transpose(b.reshape(x, {-1, x.extent(-2), x.extent(-1)}), 0, 1);
  return b.reshape(b.transpose(b.matmul(rows, filters), 0, 1), shape);
}

/// An image's shape, or its axes, with the channels moved to the end.
Shape with_channels_last(Ints image) {
  Shape moved = image.to_vector();
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return moved;
}

Shape with_channels_grouped(Ints image, int64_t groups) {
  Shape shape = with_channels_last(image);
  shape.back() /= groups;
  shape.insert(shape.end() - 1, groups);
  return shape;
}

/// The bias has the dtype of the sums. If it is absent, x has.
struct ConvolutionOperands {
  Operand x;
  Operand weight;
  Operand bias;
  /// Takes the place of `through_filters`, if it is given.
  std::function<Operand(Operand x, Operand filters)> product;
};

template <class Args>
ConvolutionOperands widened_operands(Builder& b, const Args& args) {
  return {widened(b, args.x()), widened(b, args.weight()), widened(b, args.bias())};
}

// One product for each tap of the window. Unfolding all taps at once would be faster, but would
// need as many times the memory of x as there are taps. Channels go last, so that even a strided
// part of the result has dense rows.
template <class Args>
Operand convolved(Builder& b, const Args& args, const ConvolutionOperands& given,
                  bool is_transposed) {
  const int64_t groups = args.groups();
  const Ints window_shape = args.weight().shape().subspan(2);
  sdk::Window window = sdk::window_of(args, window_shape);
  if (is_transposed) {
    for (sdk::WindowAxis& axis : window) std::swap(axis.inputs, axis.outputs);
  }
  Shape axes(args.x().shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  Operand x = b.permute(given.x, with_channels_last(axes));
  if (!x.is_row_major()) x = b.copy(x);
  x = b.reshape(x, with_channels_grouped(args.x().shape(), groups));
  const Operand whole = starting_from(b, given.bias ? given.bias : b.cast(0, x.dtype()),
                                      with_channels_last(args.out().shape()));
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  const Operand result = b.permute(whole, axes);
  if (args.weight().element_count() == 0) return result;

  const Operand sum = b.reshape(whole, with_channels_grouped(args.out().shape(), groups));
  const int64_t taps = element_count(window_shape);
  Operand weight = b.reshape(given.weight, {groups, -1, args.weight().extent(1), taps});
  if (!is_transposed) weight = b.transpose(weight, 1, 2);
  // Few filters make a slow product. All their taps at once then take little more memory than x.
  Operand terms;
  if (is_transposed && sum.extent(-1) * taps <= 2 * x.extent(-1)) {
    Shape shape = x.shape().to_vector();
    shape.back() = sum.extent(-1);
    shape.push_back(taps);
    terms = b.reshape(through_filters(b, x, b.reshape(weight, {groups, x.extent(-1), -1})), shape);
  }
  for (const WindowTap& tap : taps_that_meet_inputs(window)) {
    const auto number = static_cast<int64_t>(tap.number);
    const Operand source = terms ? b.select(terms, -1, number) : x;
    Operand term = is_transposed ? tap.in_outputs(b, source, 1) : tap.in_inputs(b, source, 1);
    if (!terms) {
      const Operand filters = b.select(weight, 3, number);
      term = given.product ? given.product(term, filters) : through_filters(b, term, filters);
    }
    const Operand target = is_transposed ? tap.in_inputs(b, sum, 1) : tap.in_outputs(b, sum, 1);
    b.add_into(target, target, term);
  }
  return result;
}

}  // namespace

Operand conv(const sdk::ConvArgs& args, Builder& b) {
  return convolved(b, args, widened_operands(b, args), false);
}

// In one group, each tap is an 8-bit product, so that a device needs only that kernel.
Operand int_conv(const sdk::IntConvArgs& args, Builder& b) {
  if (args.groups() == 1) {
    const auto product = [&](Operand x, Operand filters) {
      Shape shape = x.shape().to_vector();
      shape.back() = filters.extent(2);
      return b.reshape(
          b.int_matmul(b.reshape(x, {-1, x.extent(-1)}), b.select(filters, 0, 0),
                       args.x_zero_point(), args.weight_zero_point(), args.unsigned_weight()),
          shape);
    };
    return convolved(b, args, {args.x(), args.weight(), b.cast(0, DType::i32), product}, false);
  }
  const Operand zero = before_axes(b, args.weight_zero_point(), args.weight().rank() - 1);
  const Operand x = steps_of(b, args.x(), args.x_zero_point());
  return convolved(b, args, {x, steps_of(b, args.weight(), zero, args.unsigned_weight()), {}},
                   false);
}

Operand fused_conv(const sdk::FusedConvArgs& args, Builder& b) {
  const Operand sum =
      b.conv(widened(b, args.x()), widened(b, args.weight()), widened(b, args.bias()),
             args.strides(), args.pads(), args.dilations(), args.groups());
  return with_epilogue(b, sum, args);
}

Operand fused_conv_affine(const sdk::FusedConvAffineArgs& args, Builder& b) {
  Operand sum = b.conv(args.x(), args.weight(), args.bias(), args.strides(), args.pads(),
                       args.dilations(), args.groups());
  std::vector<int64_t> per_filter(static_cast<size_t>(sum.rank() - 1), 1);
  per_filter[0] = sum.extent(1);
  if (args.pre_shift()) sum = b.add(sum, b.reshape(args.pre_shift(), per_filter));
  if (args.scale()) sum = b.mul(sum, b.reshape(args.scale(), per_filter));
  if (args.shift()) sum = b.add(sum, b.reshape(args.shift(), per_filter));
  return with_epilogue(b, sum, args);
}

Operand conv_transpose(const sdk::ConvTransposeArgs& args, Builder& b) {
  return convolved(b, args, widened_operands(b, args), true);
}

}  // namespace opdock::decompositions
