#include <opdock/generated/definitions/normalization.hpp>

#include "rules/shapes.hpp"

namespace opdock::rules {

void layer_norm(const sdk::LayerNormArgs& args, Inference& inference) {
  if (!(args.epsilon() >= 0)) refuse("'epsilon' is {}, but must be 0 or more", args.epsilon());
  const Ints lane = args.x().shape().subspan(static_cast<size_t>(args.axis()));
  if (args.weight()) broadcast_input(inference, "weight", args.weight(), lane);
  if (args.bias()) broadcast_input(inference, "bias", args.bias(), lane);
  inference.set_output(args.x().shape());
}

}  // namespace opdock::rules
