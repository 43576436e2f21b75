// Finds the activations of the fused operators, as one call or as the formula that defines them.
#pragma once

#include "rewrites/matching.hpp"

namespace opdock::rewrites {

struct Activation {
  /// In the order of the schema's choices.
  enum class Kind : uint8_t { none, relu, relu6, gelu, gelu_tanh, silu, hard_swish };

  Kind kind = Kind::none;
  Node* x = nullptr;
  /// How many of the uses of x are the activation's.
  uint32_t reads = 1;
};

/// Of the kind `none`, and of `node` itself, if that is no activation.
Activation activation_at(Node& node);

/// Makes a formula, which ends in the node being visited, one call if the device has that kernel.
void contract(Rewriter& graph, const Activation& activation);

/// Makes the node being visited that activation of `x`.
void redefine_as_activation(Rewriter& graph, Activation::Kind kind, Node* x);

}  // namespace opdock::rewrites
