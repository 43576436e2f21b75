// The rules, each of which looks at one call and at a bounded number of those before it.
// rewrites.cpp says which calls each is shown, and docs/rewrites.md says what they match and what
// they preserve.
#pragma once

#include "plan/call_graph.hpp"
#include "tensor/number.hpp"

namespace opdock::rewrites {

using core::CallGraph;
using core::Node;

void drop_identity(CallGraph& graph, Node& node);
void recognise_norm(CallGraph& graph, Node& node);
void recognise_attention(CallGraph& graph, Node& node);
void fold_into_weights(CallGraph& graph, Node& node);
/// For a visit backwards, which meets the longest match first.
void fuse_epilogue(CallGraph& graph, Node& node);
void multiply_out_square(CallGraph& graph, Node& node);

}  // namespace opdock::rewrites
