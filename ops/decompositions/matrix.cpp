#include <opdock/generated/definitions/matrix.hpp>

#include "decompositions/epilogue.hpp"

namespace opdock::decompositions {

Operand gemm(const sdk::GemmArgs& args, Builder& b) {
  const auto scaled = [&](Operand x, double factor) { return factor == 1 ? x : b.mul(x, factor); };
  const Operand product =
      scaled(b.matmul(widened(b, args.a()), widened(b, args.b())), args.alpha());
  if (!args.c() || args.beta() == 0) return product;
  return b.add(product, scaled(widened(b, args.c()), args.beta()));
}

Operand fused_matmul(const sdk::FusedMatmulArgs& args, Builder& b) {
  const Operand sum = b.gemm(widened(b, args.a()), widened(b, args.b()), widened(b, args.bias()));
  return with_epilogue(b, sum, args);
}

}  // namespace opdock::decompositions
