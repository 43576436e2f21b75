#include <opdock/generated/definitions/compressed_weights.hpp>
#include <utility>

#include "decompositions/epilogue.hpp"

namespace opdock::decompositions {
namespace {

/// So many elements of a weight are expanded at a time.
constexpr int64_t expanded_at_once = int64_t{1} << 21;

/// x [..., K] times a weight whose columns `expand(start, stop)` gives as f32 [K, stop - start].
template <class Args, class Expand>
Operand by_slices_of_columns(Builder& b, const Args& args, Operand x, const Expand& expand) {
  const int64_t columns = args.out().extent(-1);
  const int64_t step = std::max<int64_t>(expanded_at_once / std::max<int64_t>(x.extent(-1), 1), 1);
  std::vector<Operand> parts;
  for (int64_t start = 0; start < columns; start += step)
    parts.push_back(b.matmul(x, expand(start, std::min(start + step, columns))));
  const Operand sums = parts.size() == 1 ? parts[0] : b.concat(parts, -1);
  return with_epilogue(b, args.bias() ? b.add(sums, widened(b, args.bias())) : sums, args);
}

}  // namespace

Operand dequantize_blocks(const sdk::DequantizeBlocksArgs& args, Builder& b) {
  const auto with_last_axis = [&](Operand x) {
    std::vector<int64_t> shape = x.shape().to_vector();
    shape.push_back(1);
    return b.reshape(x, shape);
  };
  const int64_t levels = int64_t{1} << args.bits();
  Operand numbers = args.weight();
  if (levels < 256) {
    const Operand bytes = with_last_axis(b.cast(numbers, DType::i32));
    std::vector<Operand> fields;
    for (int64_t unit = 1; unit < 256; unit *= levels)
      fields.push_back(b.bitwise_and(unit == 1 ? bytes : b.trunc_div(bytes, unit), levels - 1));
    std::vector<int64_t> shape = numbers.shape().to_vector();
    shape.back() *= std::ssize(fields);
    numbers = b.reshape(b.concat(fields, -1), shape);
  }
  const Operand real = b.cast(numbers, DType::f32);
  const Operand steps = args.zero_points() ? b.sub(real, with_last_axis(args.zero_points()))
                                           : b.sub(real, levels / 2);
  return b.reshape(b.mul(steps, with_last_axis(args.scales())), args.out().shape());
}

Operand block_matmul(const sdk::BlockMatmulArgs& args, Builder& b) {
  return by_slices_of_columns(b, args, widened(b, args.x()), [&](int64_t start, int64_t stop) {
    const auto rows_of = [&](Operand x) { return x ? b.slice(x, 0, start, stop) : x; };
    const Operand packed = converted_in_each_run(b, rows_of(args.weight()), DType::u8);
    return b.transpose(b.dequantize_blocks(packed, widened(b, rows_of(args.scales())),
                                           rows_of(args.zero_points()), args.bits()));
  });
}

std::array<Operand, 2> quantize_blocks(const sdk::QuantizeBlocksArgs& args, Builder& b) {
  const Operand scales = b.div(b.max(b.abs(args.x()), {-1}, true), 127);
  return {b.quantize(args.x(), scales, b.cast(0, DType::i8)),
          b.reshape(scales, args.scales().shape())};
}

Operand block_matmul_int8(const sdk::BlockMatmulInt8Args& args, Builder& b) {
  std::vector<int64_t> shape = args.x().shape().to_vector();
  const int64_t block_size = std::exchange(shape.back(), 1);
  const Operand x = b.mul(args.x(), b.reshape(args.x_scales(), shape));
  shape.pop_back();
  shape.back() *= block_size;
  return b.block_matmul(b.reshape(x, shape), args.weight(), args.scales(), args.zero_points(),
                        args.bits(), args.bias(), args.addend(),
                        static_cast<BlockMatmulActivation>(args.activation()));
}

Operand fused_block_matmul(const sdk::FusedBlockMatmulArgs& args, Builder& b) {
  Operand x = args.x();
  if (args.norm_weight()) x = b.rms_norm(x, args.norm_weight(), -1, args.epsilon());
  if (args.gate()) x = b.mul(x, with_activation(b, args.gate(), args.gate_activation()));
  if (!args.quantize_x()) {
    return b.block_matmul(x, args.weight(), args.scales(), args.zero_points(), args.bits(),
                          args.bias(), args.addend(),
                          static_cast<BlockMatmulActivation>(args.activation()));
  }
  std::vector<int64_t> shape = x.shape().to_vector();
  shape.back() = args.weight().extent(1);
  shape.push_back(args.weight().extent(2) * 8 / args.bits());
  const auto [values, x_scales] = b.quantize_blocks(b.reshape(x, shape));
  return b.block_matmul_int8(values, x_scales, args.weight(), args.scales(), args.zero_points(),
                             args.bits(), args.bias(), args.addend(),
                             static_cast<BlockMatmulInt8Activation>(args.activation()));
}

Operand widening_matmul(const sdk::WideningMatmulArgs& args, Builder& b) {
  return by_slices_of_columns(b, args, args.x(), [&](int64_t start, int64_t stop) {
    return converted_in_each_run(b, b.slice(args.weight(), 1, start, stop), DType::f32);
  });
}

}  // namespace opdock::decompositions
