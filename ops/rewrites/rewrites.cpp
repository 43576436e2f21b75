#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

void simplify(Rewriter& graph) {
  const Operators& op = ops();
  graph.visit({op.reshape, op.expand, op.cast, op.concat, op.mul, op.div}, drop_identity);
}

void keep_tables_quantized(Rewriter& graph) { graph.visit({ops().take}, dequantize_after_lookup); }

void use_integer_products(Rewriter& graph) {
  const Operators& op = ops();
  graph.visit({op.quantize}, requantize_in_product);
  graph.visit({op.quantize}, drop_requantization);
  graph.visit({op.matmul, op.gemm, op.conv}, multiply_in_integers);
  graph.visit({op.mul}, scale_in_product);
}

void keep_weights_quantized(Rewriter& graph) {
  graph.visit({ops().matmul, ops().gemm}, keep_weight_quantized);
  share_quantized_inputs(graph);
}

void keep_weights_in_halves(Rewriter& graph) {
  graph.visit({ops().matmul, ops().gemm, ops().fused_matmul}, keep_weight_in_halves);
  graph.visit({ops().take}, widen_after_lookup);
}

void fuse_norms(Rewriter& graph) {
  // One visit, so that a norm that loses its casts can still take in the weight after them.
  graph.visit({ops().add, ops().mul, ops().div, ops().cast}, [](Rewriter& rewriter, Node& node) {
    (is(&node, ops().cast) ? drop_casts_around_norm : recognise_norm)(rewriter, node);
  });
}

void fuse_attention(Rewriter& graph) {
  graph.visit({ops().add}, recognise_rotary);
  graph.visit({ops().matmul}, recognise_attention);
  graph.visit({ops().attention}, absorb_query_factors);
}

void fuse_epilogues(Rewriter& graph) {
  const Operators& op = ops();
  graph.visit_backwards({op.add, op.sub, op.mul, op.div, op.batch_norm, op.minimum, op.maximum,
                         op.relu, op.gelu, op.silu, op.hard_swish},
                        fuse_epilogue);
}

void clean_up(Rewriter& graph) {
  // Fusing across a reshape leaves others behind.
  graph.visit({ops().reshape}, drop_identity);
  graph.visit({ops().pow}, multiply_out_square);
  // No other rule knows the operator that this makes, so it comes after them all.
  graph.visit({ops().block_matmul, ops().block_matmul_int8}, fuse_prologue);
}

}  // namespace

std::span<const core::RewritePass> simplifications() {
  static constexpr core::RewritePass passes[] = {{"simplify", simplify}};
  return passes;
}

// The order matters: an epilogue must not take the mask of an attention.
std::span<const core::RewritePass> fusions() {
  static constexpr core::RewritePass passes[] = {{"quantized_tables", keep_tables_quantized},
                                                 {"integer_products", use_integer_products},
                                                 {"quantized_weights", keep_weights_quantized},
                                                 {"fuse_norms", fuse_norms},
                                                 {"fuse_attention", fuse_attention},
                                                 {"fuse_epilogues", fuse_epilogues},
                                                 {"half_weights", keep_weights_in_halves},
                                                 {"merge_products", merge_sibling_products},
                                                 {"clean_up", clean_up}};
  return passes;
}

}  // namespace opdock::rewrites
