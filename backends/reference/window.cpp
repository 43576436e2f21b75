#include "kernels/window.hpp"

#include <optional>

#include "elements.hpp"

namespace opdock::reference::kernels {
namespace {

/// Calls `visit(tap, index in x)` for each tap of the output's window that is not in the padding.
/// Both indices have the rank of x; their first two entries are the visitor's to set.
template <class Args, class Visit>
void for_each_tap(const Args& args, Ints window, const Index& output, Visit visit) {
  Index in_window = output;
  Index in_x = output;
  for_each_index(window, [&](const Index& tap) {
    for (size_t i = 0; i < tap.size(); ++i) {
      in_window[i + 2] = tap[i];
      in_x[i + 2] =
          output[i + 2] * args.strides()[i] - args.pads()[i] + tap[i] * args.dilations()[i];
      if (in_x[i + 2] < 0 || in_x[i + 2] >= args.x().shape()[i + 2]) return;
    }
    visit(in_window, in_x);
  });
}

}  // namespace

void conv(const sdk::ConvArgs& args) {
  const Operand weight = args.weight();
  const int64_t channels = weight.extent(1);
  for_each_index(args.out().shape(), [&](const Index& index) {
    const int64_t filter = index[1];
    const int64_t group = filter / (weight.extent(0) / args.groups());
    Sum<double> sum;
    if (args.bias()) sum.add(load<double>(args.bias(), {filter}));
    for_each_tap(args, weight.shape().subspan(2), index, [&](Index& in_weight, Index& in_x) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        in_weight[0] = filter;
        in_weight[1] = channel;
        in_x[1] = group * channels + channel;
        sum.add(load<double>(args.x(), in_x), load<double>(weight, in_weight));
      }
    });
    store(args.out(), index, sum.value());
  });
}

void max_pool(const sdk::MaxPoolArgs& args) {
  with_exact_type(args.x().dtype(), [&]<class T>(T) {
    for_each_index(args.out().shape(), [&](const Index& index) {
      std::optional<T> largest;
      for_each_tap(args, args.window(), index, [&](const Index& /*tap*/, const Index& in_x) {
        const T value = load<T>(args.x(), in_x);
        if (!largest || beats_as_largest(value, *largest)) largest = value;
      });
      store(args.out(), index, largest.value_or(0));
    });
  });
}

}  // namespace opdock::reference::kernels
