// int_conv is with the other convolutions, in convolution.cpp.
#include <opdock/generated/definitions/integer_products.hpp>

#include "decompositions/epilogue.hpp"
#include "decompositions/integer_steps.hpp"

namespace opdock::decompositions {
namespace {

/// With an extent of 1 where it is broadcast, so that no repeated matrix is converted.
Operand without_repeated_matrices(Builder& b, Operand x) {
  for (int64_t axis = 0; axis < x.rank() - 2; ++axis) {
    if (x.stride(axis) == 0 && x.extent(axis) > 1) x = b.slice(x, axis, 0, 1);
  }
  return x;
}

template <class Args>
Operand sums_of(Builder& b, const Args& args) {
  return b.int_matmul(args.a(), args.b(), args.a_zero_point(), args.b_zero_point(),
                      args.unsigned_b());
}

}  // namespace

Operand int_matmul(const sdk::IntMatmulArgs& args, Builder& b) {
  return b.matmul(
      steps_of(b, args.a(), args.a_zero_point()),
      steps_of(b, without_repeated_matrices(b, args.b()), args.b_zero_point(), args.unsigned_b()));
}

Operand scaled_matmul(const sdk::ScaledMatmulArgs& args, Builder& b) {
  const Operand scaled = b.mul(b.cast(sums_of(b, args), DType::f32), args.scale());
  return with_epilogue(b, args.bias() ? b.add(scaled, args.bias()) : scaled, args);
}

Operand quantized_matmul(const sdk::QuantizedMatmulArgs& args, Builder& b) {
  return requantized(b, args, sums_of(b, args), 0);
}

Operand quantized_conv(const sdk::QuantizedConvArgs& args, Builder& b) {
  const Operand sums = b.int_conv(args.x(), args.weight(), args.x_zero_point(),
                                  args.weight_zero_point(), args.unsigned_weight(), args.strides(),
                                  args.pads(), args.dilations(), args.groups());
  return requantized(b, args, sums, sums.rank() - 2);
}

}  // namespace opdock::decompositions
