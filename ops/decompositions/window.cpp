#include <limits>
#include <opdock/generated/definitions/window.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

using Shape = std::vector<int64_t>;

/// Pads x so that every window of the output lies inside it.
template <class Args>
Operand padded(Builder& b, const Args& args, Operand x, Ints window, sdk::Input value) {
  const auto rank = static_cast<size_t>(x.rank());
  Shape pads(2 * rank);
  for (size_t axis = 2; axis < rank; ++axis) {
    const size_t i = axis - 2;
    const int64_t needed = (args.out().shape()[axis] - 1) * args.strides()[i] +
                           (window[i] - 1) * args.dilations()[i] + 1;
    pads[axis] = args.pads()[i];
    pads[rank + axis] = std::max<int64_t>(needed - pads[axis] - x.shape()[axis], 0);
  }
  return std::ranges::max(pads) == 0 ? x : b.pad(x, pads, value);
}

/// Along one spatial axis, the element that tap `tap` of each window meets.
template <class Args>
Operand under_tap(Builder& b, const Args& args, Operand x, size_t spatial_axis, int64_t tap) {
  const auto axis = static_cast<int64_t>(spatial_axis) + 2;
  const int64_t start = tap * args.dilations()[spatial_axis];
  const int64_t step = args.strides()[spatial_axis];
  return b.slice(x, axis, start, start + (args.out().extent(axis) - 1) * step + 1, step);
}

sdk::Input lowest(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return is_unsigned_integer(dtype)
             ? 0
             : std::numeric_limits<int64_t>::min() >> (64 - 8 * size_of(dtype));
}

}  // namespace

// One matrix product for each tap of the window. Unfolding all taps at once would be faster, but
// would need as many times the memory of x as there are taps.
Operand conv(const sdk::ConvArgs& args, Builder& b) {
  const Operand weight = widened(b, args.weight());
  const Ints window = weight.shape().subspan(2);
  const Operand x = padded(b, args, widened(b, args.x()), window, {});
  const int64_t groups = args.groups();
  const int64_t taps = element_count(window);
  const Shape filters_shape{groups, weight.extent(0) / groups, weight.extent(1)};
  const Shape columns_shape{x.extent(0), groups, weight.extent(1),
                            element_count(args.out().shape().subspan(2))};

  Operand sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    Operand columns = x;
    Operand filters = weight;
    int64_t rest = tap;
    for (size_t axis = window.size(); axis-- > 0; rest /= window[axis]) {
      columns = under_tap(b, args, columns, axis, rest % window[axis]);
      filters = b.select(filters, -1, rest % window[axis]);
    }
    const Operand term =
        b.matmul(b.reshape(filters, filters_shape), b.reshape(columns, columns_shape));
    sum = sum ? b.add(sum, term) : term;
  }
  if (args.bias())
    sum = b.add(sum, b.reshape(widened(b, args.bias()), {groups, filters_shape[1], 1}));
  return b.reshape(sum, args.out().shape());
}

// The maximum over a box is that over each of its axes in turn.
Operand max_pool(const sdk::MaxPoolArgs& args, Builder& b) {
  Operand x = padded(b, args, args.x(), args.window(), lowest(args.x().dtype()));
  for (size_t axis = 0; axis < args.window().size(); ++axis) {
    Operand largest = under_tap(b, args, x, axis, 0);
    for (int64_t tap = 1; tap < args.window()[axis]; ++tap)
      largest = b.maximum(largest, under_tap(b, args, x, axis, tap));
    x = largest;
  }
  return x;
}

}  // namespace opdock::decompositions
