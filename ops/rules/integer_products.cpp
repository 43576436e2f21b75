// The rules of the integer convolutions are with the others, in window.cpp.
#include <opdock/generated/definitions/integer_products.hpp>

#include "rules/products.hpp"

namespace opdock::rules {
namespace {

template <class Args>
Shape infer_integer_product(const Args& args, Inference& inference) {
  const Shape shape = product_of_matrices(args.a(), args.b(), inference);
  show_as_number(inference, "a_zero_point", args.a_zero_point());
  show_per_channel(inference, "b_zero_point", args.b_zero_point(), shape.back());
  return shape;
}

}  // namespace

void int_matmul(const sdk::IntMatmulArgs& args, Inference& inference) {
  infer_integer_product(args, inference);
}

void scaled_matmul(const sdk::ScaledMatmulArgs& args, Inference& inference) {
  const Shape shape = infer_integer_product(args, inference);
  show_per_channel(inference, "scale", args.scale(), shape.back());
  broadcast_epilogue(args, shape, inference);
}

void quantized_matmul(const sdk::QuantizedMatmulArgs& args, Inference& inference) {
  infer_requantization(args, infer_integer_product(args, inference).back(), inference);
}

}  // namespace opdock::rules
