#include <numeric>
#include <opdock/generated/definitions/normalization.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

Operand softmax(const sdk::SoftmaxArgs& args, Builder& b) {
  const Operand x = widened(b, args.x());
  const Operand powers = b.exp(b.sub(x, b.max(x, {args.axis()}, true)));
  return b.div(powers, b.sum(powers, {args.axis()}, true));
}

// The variance is that of the centred values: E[x^2] - E[x]^2 would cancel. Centring twice takes
// out the rounding of the first mean.
Operand layer_norm(const sdk::LayerNormArgs& args, Builder& b) {
  std::vector<int64_t> axes(static_cast<size_t>(args.x().rank() - args.axis()));
  std::iota(axes.begin(), axes.end(), args.axis());
  const auto centred = [&](Operand x) { return b.sub(x, b.mean(x, axes, true)); };
  const Operand x = centred(centred(widened(b, args.x())));
  Operand result = b.div(x, b.sqrt(b.add(b.mean(b.mul(x, x), axes, true), args.epsilon())));
  if (args.weight()) result = b.mul(result, args.weight());
  return args.bias() ? b.add(result, args.bias()) : result;
}

}  // namespace opdock::decompositions
