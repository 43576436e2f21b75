// What a fused operator does after its product.
#pragma once

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

template <class Activation>
Operand with_activation(Builder& b, Operand x, Activation activation) {
  switch (activation) {
    case Activation::relu: return b.relu(x);
    case Activation::relu6: return b.minimum(b.relu(x), 6);
    case Activation::gelu: return b.gelu(x);
    case Activation::gelu_tanh: return b.gelu(x, GeluApproximation::tanh);
    case Activation::silu: return b.silu(x);
    case Activation::hard_swish: return b.mul(x, b.hard_sigmoid(x, 1.0 / 6, 0.5));
    default: return x;
  }
}

/// `sum` has been widened.
template <class Args>
Operand with_epilogue(Builder& b, Operand sum, const Args& args) {
  return with_activation(b, args.addend() ? b.add(sum, widened(b, args.addend())) : sum,
                         args.activation());
}

}  // namespace opdock::decompositions
