// The words in which patterns are written. Each takes null for a node, and then matches nothing.
#pragma once

#include "rewrites/rewrites.hpp"

namespace opdock::rewrites {

struct Operators {
  using Op = const core::Operator*;
#define OPDOCK_OPERATOR(name) Op name = Rewriter::operator_named(#name)
  OPDOCK_OPERATOR(add);
  OPDOCK_OPERATOR(attention);
  OPDOCK_OPERATOR(batch_norm);
  OPDOCK_OPERATOR(bitcast);
  OPDOCK_OPERATOR(bitwise_xor);
  OPDOCK_OPERATOR(block_matmul);
  OPDOCK_OPERATOR(block_matmul_int8);
  OPDOCK_OPERATOR(cast);
  OPDOCK_OPERATOR(concat);
  OPDOCK_OPERATOR(conv);
  OPDOCK_OPERATOR(cos);
  OPDOCK_OPERATOR(dequantize);
  OPDOCK_OPERATOR(dequantize_blocks);
  OPDOCK_OPERATOR(div);
  OPDOCK_OPERATOR(erf);
  OPDOCK_OPERATOR(expand);
  OPDOCK_OPERATOR(fused_attention);
  OPDOCK_OPERATOR(fused_block_matmul);
  OPDOCK_OPERATOR(fused_conv);
  OPDOCK_OPERATOR(fused_conv_affine);
  OPDOCK_OPERATOR(fused_matmul);
  OPDOCK_OPERATOR(gelu);
  OPDOCK_OPERATOR(gemm);
  OPDOCK_OPERATOR(hard_sigmoid);
  OPDOCK_OPERATOR(hard_swish);
  OPDOCK_OPERATOR(int_conv);
  OPDOCK_OPERATOR(int_matmul);
  OPDOCK_OPERATOR(is_nan);
  OPDOCK_OPERATOR(layer_norm);
  OPDOCK_OPERATOR(logical_not);
  OPDOCK_OPERATOR(matmul);
  OPDOCK_OPERATOR(max_pool);
  OPDOCK_OPERATOR(maximum);
  OPDOCK_OPERATOR(mean);
  OPDOCK_OPERATOR(minimum);
  OPDOCK_OPERATOR(mul);
  OPDOCK_OPERATOR(neg);
  OPDOCK_OPERATOR(pad);
  OPDOCK_OPERATOR(permute);
  OPDOCK_OPERATOR(pow);
  OPDOCK_OPERATOR(quantize);
  OPDOCK_OPERATOR(quantize_blocks);
  OPDOCK_OPERATOR(quantized_conv);
  OPDOCK_OPERATOR(quantized_matmul);
  OPDOCK_OPERATOR(relu);
  OPDOCK_OPERATOR(reshape);
  OPDOCK_OPERATOR(rms_norm);
  OPDOCK_OPERATOR(rotary);
  OPDOCK_OPERATOR(scaled_matmul);
  OPDOCK_OPERATOR(sigmoid);
  OPDOCK_OPERATOR(silu);
  OPDOCK_OPERATOR(sin);
  OPDOCK_OPERATOR(slice);
  OPDOCK_OPERATOR(softmax);
  OPDOCK_OPERATOR(sqrt);
  OPDOCK_OPERATOR(sub);
  OPDOCK_OPERATOR(take);
  OPDOCK_OPERATOR(tanh);
  OPDOCK_OPERATOR(transpose);
  OPDOCK_OPERATOR(where);
  OPDOCK_OPERATOR(widening_matmul);
#undef OPDOCK_OPERATOR
};

inline const Operators& ops() {
  static const Operators found;
  return found;
}

inline bool is(const Node* node, Operators::Op op) { return node != nullptr && node->op() == op; }
/// A call that has one reader, and so goes when that reader is rewritten.
inline bool is_inner(const Node* node, Operators::Op op) {
  return is(node, op) && node->uses() == 1;
}
inline bool holds(const Node* node, double value) {
  return node != nullptr && node->scalar() == value;
}
/// Promotion and broadcasting only ever add, so a pattern whose result is like its input has
/// neither on the way.
inline bool is_like(const Node* a, const Node* b) {
  return a != nullptr && !a->is_number() && a->dtype() == b->dtype() && a->shape() == b->shape();
}
inline bool is_empty(const Node* node) { return node->layout().span_bytes() == 0; }

/// Whether `value` is `wanted` but for a few roundings to `dtype`.
bool is_near(double value, double wanted, DType dtype);

/// The other input of a commutative call, one of whose inputs is the scalar `value`.
Node* beside(const Node* call, double value);
/// x, for x * x and pow(x, 2).
Node* base_of_square(const Node* node);

/// Whether it is a matmul of matrices, or a gemm that only adds its third argument.
bool is_plain_product(const Node* node);

/// A call that stands behind a value, whether it was recorded or deferred.
struct Source {
  /// Empty if there is none.
  Node::Arguments args;
  /// The value is the transpose of that call's result.
  bool is_transposed = false;
};
Source source_of(Rewriter& graph, const Node* node, Operators::Op op);

/// `x` itself if it has that shape.
Node* reshaped(Rewriter& graph, Node* x, Ints shape);
void redefine_as_reshape(Rewriter& graph, const Node& node, Node* x);
/// Makes the node being visited a call whose result has its elements in another `shape`.
void redefine_in_shape(Rewriter& graph, Node& node, Operators::Op op, Rewriter::Arguments args,
                       Ints shape);

}  // namespace opdock::rewrites
