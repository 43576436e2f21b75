// The walk over a window that convolutions and pools share.
#pragma once

#include "elements.hpp"

namespace opdock::reference {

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

/// Calls `visit(element of x, element of the weight)` for each term of one element of a
/// convolution.
template <class T, class Args, class Visit>
void for_each_term(const Args& args, const Index& output, Visit visit) {
  const Operand weight = args.weight();
  const int64_t channels = weight.extent(1);
  const int64_t filter = output[1];
  const int64_t group = filter / (weight.extent(0) / args.groups());
  for_each_tap(args, weight.shape().subspan(2), output, [&](Index& in_weight, Index& in_x) {
    in_weight[0] = filter;
    in_weight[1] = 0;
    in_x[1] = group * channels;
    const Line<T> inputs(args.x(), in_x, 1);
    const Line<T> weights(weight, in_weight, 1);
    for (int64_t channel = 0; channel < channels; ++channel)
      visit(inputs[channel], weights[channel]);
  });
}

}  // namespace opdock::reference
