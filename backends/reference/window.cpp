#include "kernels/window.hpp"

#include <optional>

#include "activation.hpp"
#include "taps.hpp"

namespace opdock::reference::kernels {
namespace {

/// One element of a convolution.
template <class Args>
double filter_by_window(const Args& args, const Index& index) {
  Sum<double> sum;
  for_each_term<double>(args, index, [&](double x, double weight) { sum.add(x, weight); });
  if (!args.bias()) return sum.value();
  return after_step(args.out(), sum.value()) + load<double>(args.bias(), {index[1]});
}

}  // namespace

void conv(const sdk::ConvArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store(args.out(), index, filter_by_window(args, index));
  });
}

void fused_conv(const sdk::FusedConvArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store(args.out(), index, finish_fused(args, index, filter_by_window(args, index)));
  });
}

void fused_conv_affine(const sdk::FusedConvAffineArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    double sum = filter_by_window(args, index);
    const auto of_filter = [&](Operand values) { return load<double>(values, {index[1]}); };
    if (args.pre_shift()) sum = after_step(args.out(), sum) + of_filter(args.pre_shift());
    if (args.scale()) sum = after_step(args.out(), sum) * of_filter(args.scale());
    if (args.shift()) sum = after_step(args.out(), sum) + of_filter(args.shift());
    store(args.out(), index, finish_fused(args, index, sum));
  });
}

void conv_transpose(const sdk::ConvTransposeArgs& args) {
  const Operand weight = args.weight();
  const int64_t channels = weight.extent(0) / args.groups();
  Index in_x(weight.shape().size());
  Index in_weight = in_x;
  for_each_index(args.out().shape(), [&](const Index& index) {
    const int64_t group = index[1] / weight.extent(1);
    in_x[0] = index[0];
    in_weight[1] = index[1] % weight.extent(1);
    Sum<double> sum;
    if (args.bias()) sum.add(load<double>(args.bias(), {index[1]}));
    for_each_index(weight.shape().subspan(2), [&](const Index& tap) {
      for (size_t i = 0; i < tap.size(); ++i) {
        const int64_t start = index[i + 2] + args.pads()[i] - tap[i] * args.dilations()[i];
        in_weight[i + 2] = tap[i];
        in_x[i + 2] = start / args.strides()[i];
        if (start < 0 || start % args.strides()[i] != 0 || in_x[i + 2] >= args.x().shape()[i + 2])
          return;
      }
      in_x[1] = in_weight[0] = group * channels;
      const Line<double> inputs(args.x(), in_x, 1);
      const Line<double> weights(weight, in_weight, 0);
      for (int64_t k = 0; k < channels; ++k) sum.add(inputs[k], weights[k]);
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

void argmax_pool(const sdk::ArgmaxPoolArgs& args) {
  with_exact_type(args.x().dtype(), [&]<class T>(T) {
    for_each_index(args.out().shape(), [&](const Index& index) {
      std::optional<T> largest;
      int64_t place = 0;
      for_each_tap(args, args.window(), index, [&](const Index& /*tap*/, const Index& in_x) {
        const T value = load<T>(args.x(), in_x);
        if (largest && !beats_as_largest(value, *largest)) return;
        largest = value;
        place = 0;
        for (size_t axis = 2; axis < in_x.size(); ++axis)
          place = place * args.x().shape()[axis] + in_x[axis];
      });
      store(args.out(), index, place);
    });
  });
}

void avg_pool(const sdk::AvgPoolArgs& args) {
  const Ints window = args.window();
  for_each_index(args.out().shape(), [&](const Index& index) {
    Sum<double> sum;
    double inside_x = 0;
    for_each_tap(args, window, index, [&](const Index& /*tap*/, const Index& in_x) {
      sum.add(load<double>(args.x(), in_x));
      ++inside_x;
    });
    double inside_padded = 1;
    for (size_t i = 0; i < window.size(); ++i) {
      const int64_t padded =
          args.pads()[i] + args.x().shape()[i + 2] + args.pads()[window.size() + i];
      double taps = 0;
      for (int64_t tap = 0; tap < window[i]; ++tap) {
        if (index[i + 2] * args.strides()[i] + tap * args.dilations()[i] < padded) ++taps;
      }
      inside_padded *= taps;
    }
    store(args.out(), index, sum.over(args.count_pads() ? inside_padded : inside_x));
  });
}

}  // namespace opdock::reference::kernels
