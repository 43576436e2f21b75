// What the products with a weight in blocks share: their operands, and the last step of an output.
#pragma once

#include <opdock/generated/args/compressed_weights.hpp>

#include "kernels/device/floats.cuh"
#include "kernels/product/activation.cuh"
#include "kernels/quantized/blocks.hpp"

namespace opdock::gpu {

struct BlockOperands {
  using Plan = BlockProductPlan;
  using Place = Offsets<Plan::operands>;

  static BlockOperands of(const Plan& plan, const sdk::Invocation& call) {
    if (plan.has_int8_x) {
      const sdk::BlockMatmulInt8Args args(call.raw());
      return of(args, args.x_scales(), {});
    }
    if (!plan.has_prologue) return of(sdk::BlockMatmulArgs(call.raw()), {}, {});
    const sdk::FusedBlockMatmulArgs args(call.raw());
    return of(args, args.gate(), args.norm_weight());
  }

  template <class Args>
  static BlockOperands of(const Args& args, sdk::Operand beside_x, sdk::Operand norm_weight) {
    return {args.out().data(),
            args.x().data(),
            address_of(beside_x),
            address_of(norm_weight),
            args.weight().data(),
            args.scales().data(),
            address_of(args.zero_points()),
            address_of(args.bias()),
            address_of(args.addend())};
  }

  /// The bytes from that of term number `term` of a block on.
  __device__ __forceinline__ Strand bytes(const Plan& plan, int64_t column, int block, int term,
                                          int count) const {
    const int64_t offset = column * plan.weight.column + block * plan.weight.block +
                           term / 4 * (plan.bits / 2) * plan.weight.byte;
    return {weight + offset, plan.weight.byte, count, {}};
  }

  __device__ __forceinline__ float scale(const Plan& plan, int64_t column, int block) const {
    return load_float(scales + column * plan.scales.column + block * plan.scales.block, plan.dtype);
  }

  __device__ __forceinline__ int zero_point(const Plan& plan, int64_t column, int block) const {
    if (zero_points == nullptr) return 1 << (plan.bits - 1);
    return fetch<uint8_t>(zero_points + column * plan.zero_points.column +
                          block * plan.zero_points.block);
  }

  /// Four terms of a row of an x of 8 bits, and their scale.
  __device__ __forceinline__ Pack<int8_t, 4> int8_terms(const Plan& plan, const Place& row,
                                                        int first, float& x_scale) const {
    Place at = row;
    at.advance(plan.to_next_block, first / plan.block_size);
    at.advance(plan.to_next_term, first % plan.block_size);
    x_scale = fetch<float>(beside_x + at[Plan::beside_x]);
    return Pack<int8_t, 4>::load({x + at[Plan::x], plan.to_next_term[Plan::x], 4, {}});
  }

  __device__ __forceinline__ void finish(const Plan& plan, Place row, int64_t column,
                                         float sum) const {
    row.advance(plan.to_next_column, column);
    if (bias != nullptr) sum += load_float(bias + row[Plan::bias], plan.dtype);
    if (addend != nullptr) sum += load_float(addend + row[Plan::addend], plan.dtype);
    if (plan.activation != Activation::none) sum = activated(sum, plan.activation);
    store_float(out + row[Plan::out], sum, plan.dtype);
  }

  std::byte* out;
  std::byte* x;
  std::byte* beside_x;
  std::byte* norm_weight;
  std::byte* weight;
  const std::byte* scales;
  const std::byte* zero_points;
  const std::byte* bias;
  const std::byte* addend;
};

}  // namespace opdock::gpu
