#include "kernels/training.hpp"

#include "activation.hpp"

namespace opdock::reference::kernels {
namespace {

/// x + step(scale * a, b)
template <class Args, class Step>
void add_scaled(const Args& args, Step step) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    const auto at = [&](Operand operand) { return load<double>(operand, index); };
    const double scaled = after_step(args.out(), at(args.scale()) * at(args.a()));
    store(args.out(), index, at(args.x()) + after_step(args.out(), step(scaled, at(args.b()))));
  });
}

}  // namespace

void conv_weight_gradient(const sdk::ConvWeightGradientArgs& args) {
  const Operand gradient = args.gradient();
  for_each_index(args.out().shape(), [&](const Index& index) {
    const int64_t group = index[0] / (args.out().extent(0) / args.groups());
    Index in_x(index.size());
    Index in_gradient(index.size());
    in_x[1] = group * args.out().extent(1) + index[1];
    in_gradient[1] = index[0];
    Sum<double> sum;
    for_each_index(gradient.shape().subspan(2), [&](const Index& place) {
      for (size_t i = 0; i < place.size(); ++i) {
        in_gradient[i + 2] = place[i];
        in_x[i + 2] =
            place[i] * args.strides()[i] - args.pads()[i] + index[i + 2] * args.dilations()[i];
        if (in_x[i + 2] < 0 || in_x[i + 2] >= args.x().shape()[i + 2]) return;
      }
      const Line<double> inputs(args.x(), in_x, 0);
      const Line<double> gradients(gradient, in_gradient, 0);
      for (int64_t k = 0; k < gradient.extent(0); ++k) sum.add(inputs[k], gradients[k]);
    });
    store(args.out(), index, sum.value());
  });
}

void lerp(const sdk::LerpArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    const auto at = [&](Operand operand) { return load<double>(operand, index); };
    const double distance = after_step(args.out(), at(args.end()) - at(args.start()));
    const double step = after_step(args.out(), at(args.weight()) * distance);
    store(args.out(), index, at(args.start()) + step);
  });
}

void addcmul(const sdk::AddcmulArgs& args) { add_scaled(args, std::multiplies()); }
void addcdiv(const sdk::AddcdivArgs& args) { add_scaled(args, std::divides()); }

}  // namespace opdock::reference::kernels
