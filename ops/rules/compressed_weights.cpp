#include <opdock/generated/definitions/compressed_weights.hpp>

#include "rules/products.hpp"

namespace opdock::rules {
namespace {

Shape without_last_axis(Operand x) { return Ints(x.shape().first(x.rank() - 1)).to_vector(); }

/// Checks a packed weight, and gives its block size.
template <class Args>
int64_t check_blocks(const Args& args) {
  const Operand weight = args.weight();
  const int64_t bits = args.bits();
  if (bits != 2 && bits != 4 && bits != 8) refuse("'bits' is {}, but must be 2, 4 or 8", bits);
  if (weight.rank() < 2 || weight.extent(-1) == 0 ||
      weight.extent(-2) > max_extent / 4 / weight.extent(-1)) {
    refuse("the weight must be [..., blocks, bytes], with a byte or more, but is {}",
           to_string(weight.shape()));
  }
  const Shape blocks = without_last_axis(weight);
  check_shape("scales", args.scales(), blocks);
  check_shape("zero_points", args.zero_points(), blocks);
  return weight.extent(-1) * (8 / bits);
}

/// `terms` are the last axes that x must have.
template <class Args>
void infer_rows_by_weight(const Args& args, Ints terms, int64_t columns, Inference& inference) {
  const Ints x = args.x().shape();
  if (x.size() < terms.size() || Ints(x.last(terms.size())) != terms) {
    refuse("x is {}, but for the weight {} its shape must end in {}", to_string(x),
           to_string(args.weight().shape()), to_string(terms));
  }
  Shape shape = Ints(x.first(x.size() - terms.size())).to_vector();
  shape.push_back(columns);
  inference.set_output(shape);
  broadcast_epilogue(args, shape, inference);
}

void check_matrix_of_blocks(Operand weight) {
  if (weight.rank() != 3)
    refuse("the weight must be [N, blocks, bytes], but is {}", to_string(weight.shape()));
}

}  // namespace

void dequantize_blocks(const sdk::DequantizeBlocksArgs& args, Inference& inference) {
  const int64_t block_size = check_blocks(args);
  Shape shape = without_last_axis(args.weight());
  shape.back() *= block_size;
  inference.set_output(shape);
}

void block_matmul(const sdk::BlockMatmulArgs& args, Inference& inference) {
  const Operand weight = args.weight();
  check_matrix_of_blocks(weight);
  infer_rows_by_weight(args, {weight.extent(1) * check_blocks(args)}, weight.extent(0), inference);
}

void quantize_blocks(const sdk::QuantizeBlocksArgs& args, Inference& inference) {
  const Operand x = args.x();
  if (x.rank() == 0 || x.extent(-1) == 0)
    refuse("x must be [..., block size], with a size above 0, but is {}", to_string(x.shape()));
  inference.set_output(x.shape());
  inference.set_output(without_last_axis(x), {}, 1);
}

void block_matmul_int8(const sdk::BlockMatmulInt8Args& args, Inference& inference) {
  const Operand weight = args.weight();
  check_matrix_of_blocks(weight);
  infer_rows_by_weight(args, {weight.extent(1), check_blocks(args)}, weight.extent(0), inference);
  check_shape("x_scales", args.x_scales(), without_last_axis(args.x()));
}

void fused_block_matmul(const sdk::FusedBlockMatmulArgs& args, Inference& inference) {
  const Operand weight = args.weight();
  check_matrix_of_blocks(weight);
  const int64_t terms = weight.extent(1) * check_blocks(args);
  infer_rows_by_weight(args, {terms}, weight.extent(0), inference);
  check_shape("norm_weight", args.norm_weight(), {terms});
  check_shape("gate", args.gate(), args.x().shape());
  if (!(args.epsilon() >= 0)) refuse("'epsilon' is {}, but must be 0 or more", args.epsilon());
}

void widening_matmul(const sdk::WideningMatmulArgs& args, Inference& inference) {
  const Operand weight = args.weight();
  if (weight.rank() != 2) refuse("the weight must be [K, N], but is {}", to_string(weight.shape()));
  infer_rows_by_weight(args, {weight.extent(0)}, weight.extent(1), inference);
}

}  // namespace opdock::rules
