// The rules, each of which looks at one call and at a bounded number of those before it.
// rewrites.cpp says which calls each is shown, and docs/rewrites.md says what they match and what
// they preserve.
//
// Note [Steps keep their order]
// Floating-point arithmetic is neither associative nor distributive. A factor that is moved into a
// weight, or a term that is added earlier than it was recorded, can overflow, or lose what a later
// subtraction would have uncovered. Whether it does depends on the inputs, so the constants cannot
// prove such a move safe. A rule therefore only joins steps into an operator that performs them in
// the recorded order.
#pragma once

#include "graph/rewriter.hpp"

namespace opdock::rewrites {

using core::Node;
using core::Rewriter;

/// See OperatorSet.
std::span<const core::RewritePass> simplifications();
std::span<const core::RewritePass> fusions();

void drop_identity(Rewriter& graph, Node& node);
void dequantize_after_lookup(Rewriter& graph, Node& node);
void drop_requantization(Rewriter& graph, Node& node);
void requantize_in_product(Rewriter& graph, Node& node);
void multiply_in_integers(Rewriter& graph, Node& node);
void scale_in_product(Rewriter& graph, Node& node);
void keep_weight_quantized(Rewriter& graph, Node& node);
/// A whole pass.
void share_quantized_inputs(Rewriter& graph);
void fuse_prologue(Rewriter& graph, Node& node);
void keep_weight_in_halves(Rewriter& graph, Node& node);
void widen_after_lookup(Rewriter& graph, Node& node);
void recognise_norm(Rewriter& graph, Node& node);
void drop_casts_around_norm(Rewriter& graph, Node& node);
void absorb_query_factors(Rewriter& graph, Node& node);
void recognise_rotary(Rewriter& graph, Node& node);
void recognise_attention(Rewriter& graph, Node& node);
/// For a visit backwards, which meets the longest match first.
void fuse_epilogue(Rewriter& graph, Node& node);
void multiply_out_square(Rewriter& graph, Node& node);

/// A whole pass, since it compares calls that may lie far apart.
void merge_sibling_products(Rewriter& graph);

}  // namespace opdock::rewrites
