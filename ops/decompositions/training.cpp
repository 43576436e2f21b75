#include <opdock/generated/definitions/training.hpp>

#include "decompositions/taps.hpp"

namespace opdock::decompositions {

// A product of the gradient and of what some taps have read (im2col). Those are so few at a time
// that their copies of x take at most nine times its memory, or that of the gradient.
Operand conv_weight_gradient(const sdk::ConvWeightGradientArgs& args, Builder& b) {
  const Operand zero = widened(b, b.cast(0, args.x().dtype()));
  const Operand result = starting_from(b, zero, args.out().shape());
  if (args.x().element_count() == 0 || args.gradient().element_count() == 0) return result;

  const int64_t groups = args.groups();
  const int64_t filters = args.out().extent(0) / groups;
  const int64_t channels = args.out().extent(1);
  sdk::Window window = sdk::window_of(args, args.window());
  for (size_t i = 0; i < window.size(); ++i) window[i].outputs = args.gradient().shape()[i + 2];
  const std::vector<WindowTap> taps = taps_that_meet_inputs(window);
  // With the channels before the batch, the terms of each sum are a row.
  const Operand x = b.transpose(widened(b, args.x()), 0, 1);
  const Operand gradient = b.transpose(widened(b, args.gradient()), 0, 1);
  const Operand rows = b.reshape(gradient, {groups, filters, -1});
  const Operand by_tap = b.reshape(result, {groups, filters, channels, -1});

  const int64_t at_once = std::max<int64_t>(9, filters / channels);
  for (auto tap = taps.begin(); tap != taps.end();) {
    const auto first = static_cast<int64_t>(tap->number);
    const int64_t count = std::min(at_once, by_tap.extent(3) - first);
    Shape shape = gradient.shape().to_vector();
    shape[0] = count;
    shape.insert(shape.begin(), x.extent(0));
    const Operand read = starting_from(b, zero, shape);
    for (; tap != taps.end() && static_cast<int64_t>(tap->number) < first + count; ++tap) {
      const Operand own = b.select(read, 1, static_cast<int64_t>(tap->number) - first);
      b.copy_into(tap->in_outputs(b, own, 2), tap->in_inputs(b, x, 2));
    }
    const Operand columns = b.transpose(b.reshape(read, {groups, channels * count, -1}), 1, 2);
    b.copy_into(b.slice(by_tap, 3, first, first + count),
                b.reshape(b.matmul(rows, columns), {groups, filters, channels, count}));
  }
  return result;
}

Operand lerp(const sdk::LerpArgs& args, Builder& b) {
  return b.add(args.start(), b.mul(args.weight(), b.sub(args.end(), args.start())));
}

Operand addcmul(const sdk::AddcmulArgs& args, Builder& b) {
  return b.add(args.x(), b.mul(b.mul(args.scale(), args.a()), args.b()));
}

Operand addcdiv(const sdk::AddcdivArgs& args, Builder& b) {
  return b.add(args.x(), b.div(b.mul(args.scale(), args.a()), args.b()));
}

}  // namespace opdock::decompositions
