#include "kernels/normalization.hpp"

#include <limits>

#include "elements.hpp"

namespace opdock::reference::kernels {
namespace {

/// Calls `body(over_lane)` for each lane of x along `axes`, where `over_lane(visit)` calls
/// `visit(index, value)` for each element of that lane.
template <class Body>
void for_each_lane(Operand x, Ints axes, Body body) {
  Index lanes = x.shape().to_vector();
  for (const int64_t axis : axes) lanes[axis] = 1;
  for_each_index(lanes, [&](const Index& start) {
    body([&](auto visit) {
      for_each_along(x.shape(), start, axes, [&](const Index& index) {
        visit(index, static_cast<long double>(load<double>(x, index)));
      });
    });
  });
}

}  // namespace

void softmax(const sdk::SoftmaxArgs& args) {
  for_each_lane(args.x(), {args.axis()}, [&](auto over_lane) {
    long double largest = -std::numeric_limits<long double>::infinity();
    long double sum = 0;
    over_lane([&](const Index&, long double x) { largest = std::max(largest, x); });
    over_lane([&](const Index&, long double x) { sum += std::exp(x - largest); });
    over_lane([&](const Index& index, long double x) {
      store(args.out(), index, static_cast<double>(std::exp(x - largest) / sum));
    });
  });
}

void layer_norm(const sdk::LayerNormArgs& args) {
  Index axes;
  for (int64_t axis = args.axis(); axis < args.x().rank(); ++axis) axes.push_back(axis);
  const auto count = static_cast<long double>(element_count(args.x().shape().last(axes.size())));
  for_each_lane(args.x(), axes, [&](auto over_lane) {
    long double sum = 0;
    long double squares = 0;
    over_lane([&](const Index&, long double x) { sum += x; });
    const long double mean = sum / count;
    over_lane([&](const Index&, long double x) { squares += (x - mean) * (x - mean); });
    over_lane([&](const Index& index, long double x) {
      const Index in_lane(index.begin() + args.axis(), index.end());
      long double result = (x - mean) / std::sqrt(squares / count + args.epsilon());
      if (args.weight()) result *= load<double>(args.weight(), in_lane);
      if (args.bias()) result += load<double>(args.bias(), in_lane);
      store(args.out(), index, static_cast<double>(result));
    });
  });
}

}  // namespace opdock::reference::kernels
