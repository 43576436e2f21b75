// What the products with a weight in blocks share: their operands, and the last step of an output.
#pragma once

#include <opdock/generated/args/compressed_weights.hpp>

#include "kernels/device/floats.cuh"
#include "kernels/product/activation.cuh"
#include "kernels/quantized/blocks.hpp"

namespace opdock::gpu {

/// The number at `bit` of a word, less the zero point. It becomes a float without a conversion,
/// which has a quarter of the rate of an addition: its bits are put under the exponent that gives
/// them a unit of 1, whose power is then taken off.
template <int bits>
__device__ __forceinline__ float steps_at(unsigned word, int bit, float zero_point) {
  const int shift = bit % 16;
  const unsigned power = (127U + 23 - shift) << 23;
  const unsigned mask = ((1U << bits) - 1) << shift;
  const unsigned half = word >> (bit - shift);
#if !defined(__HIP_PLATFORM_AMD__) && !defined(__GPUSIM__)
  // nvcc would spend an instruction on each of the two constants.
  unsigned raised = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(raised) : "r"(half), "r"(mask), "r"(power));
#else
  const unsigned raised = (half & mask) | power;
#endif
  return __uint_as_float(raised) - (__uint_as_float(power) + zero_point);
}

/// A term's block, and its number in that block.
struct BlockTerm {
  __device__ __forceinline__ BlockTerm(const BlockProductPlan& plan, int term) {
    uint64_t number = static_cast<unsigned>(term);
    within = static_cast<unsigned>(plan.by_block_size.divide(number));
    block = static_cast<unsigned>(number);
  }

  /// From the start of a row, in an x of 8 bits and in its scales.
  __device__ __forceinline__ auto in_int8_x(const BlockProductPlan& plan) const {
    Offsets<BlockProductPlan::operands> at;
    at.advance(plan.to_next_block, block);
    at.advance(plan.to_next_term, within);
    return at;
  }

  unsigned block;
  unsigned within;
};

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

  /// The bytes from that of `term` on.
  __device__ __forceinline__ Strand bytes(const Plan& plan, int64_t column, BlockTerm term,
                                          int count) const {
    const int64_t offset = column * plan.weight.column + term.block * plan.weight.block +
                           term.within / 4 * (plan.bits / 2) * plan.weight.byte;
    return {weight + offset, plan.weight.byte, count, {}};
  }

  __device__ __forceinline__ const std::byte* scale_at(const Plan& plan, int64_t column,
                                                       unsigned block) const {
    return scales + column * plan.scales.column + block * plan.scales.block;
  }

  /// Only if there are zero points.
  __device__ __forceinline__ const std::byte* zero_point_at(const Plan& plan, int64_t column,
                                                            unsigned block) const {
    return zero_points + column * plan.zero_points.column + block * plan.zero_points.block;
  }

  /// One element of the weight.
  __device__ __forceinline__ float dequantized(const Plan& plan, int64_t column,
                                               BlockTerm term) const {
    const unsigned bit = term.within % 4 * plan.bits;
    const unsigned byte =
        fetch<uint8_t>(bytes(plan, column, term, 1).first + bit / 8 * plan.weight.byte);
    const auto number = static_cast<int>(byte >> bit % 8 & ((1U << plan.bits) - 1));
    const int zero_point = zero_points == nullptr
                               ? 1 << (plan.bits - 1)
                               : fetch<uint8_t>(zero_point_at(plan, column, term.block));
    return static_cast<float>(number - zero_point) *
           LoadedFloat::from(scale_at(plan, column, term.block), plan.dtype).value(plan.dtype);
  }

  /// Four terms of a row of an x of 8 bits, and their scale.
  __device__ __forceinline__ Pack<int8_t, 4> int8_terms(const Plan& plan, const Place& row,
                                                        int first, float& x_scale) const {
    Place at = BlockTerm(plan, first).in_int8_x(plan);
    at.advance(row, 1);
    x_scale = fetch<float>(beside_x + at[Plan::beside_x]);
    return Pack<int8_t, 4>::load({x + at[Plan::x], plan.to_next_term[Plan::x], 4, {}});
  }

  /// An output whose bias and addend are on their way. Each is 0 if absent.
  struct Output {
    __device__ __forceinline__ void finish(const Plan& plan, float sum) const {
      sum = sum + bias.value(plan.dtype) + addend.value(plan.dtype);
      if (plan.activation != Activation::none) sum = activated(sum, plan.activation);
      store_float(place, sum, plan.dtype);
    }

    std::byte* place = nullptr;
    LoadedFloat bias;
    LoadedFloat addend;
  };

  __device__ __forceinline__ Output output(const Plan& plan, Place row, int64_t column) const {
    row.advance(plan.to_next_column, column);
    Output loaded;
    loaded.place = out + row[Plan::out];
    if (bias != nullptr) loaded.bias = LoadedFloat::from(bias + row[Plan::bias], plan.dtype);
    if (addend != nullptr)
      loaded.addend = LoadedFloat::from(addend + row[Plan::addend], plan.dtype);
    return loaded;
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

/// A chunk, which is 16 bytes of one block, for each of `count` columns that are `spacing` apart.
/// Nothing is converted, so nothing waits for the loads. What lies past an edge means nothing.
template <int count, int spacing = 1>
struct WeightChunks {
  static __device__ __forceinline__ WeightChunks load(const BlockProductPlan& plan,
                                                      const BlockOperands& operands,
                                                      int64_t first_column, int first_term) {
    WeightChunks chunks;
    const int64_t left = plan.columns - first_column;
    if (first_term >= plan.terms || left <= 0) return chunks;
    const auto for_each_column = [&](const std::byte* place, int64_t stride, auto use) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        use(i, place);
        if ((i + 1) * spacing < left) place += spacing * stride;
      }
    };
    const BlockTerm term(plan, first_term);
    const std::byte* const bytes = operands.bytes(plan, first_column, term, 16).first;
    const bool is_aligned = (reinterpret_cast<uintptr_t>(bytes) | plan.weight.column) % 16 == 0;
    if (is_aligned && plan.weight.byte == 1) {
      for_each_column(bytes, plan.weight.column, [&](int i, const std::byte* place) {
        chunks.numbers[i] = fetch<Quad<unsigned>>(place);
      });
    } else {
      for_each_column(bytes, plan.weight.column, [&](int i, const std::byte* place) {
        chunks.numbers[i] = gathered(place, plan.weight.byte);
      });
    }
    for_each_column(operands.scale_at(plan, first_column, term.block), plan.scales.column,
                    [&](int i, const std::byte* place) {
                      chunks.scales[i] = LoadedFloat::from(place, plan.dtype);
                      chunks.zero_points[i] = 1 << (plan.bits - 1);
                    });
    if (operands.zero_points == nullptr) return chunks;
    for_each_column(
        operands.zero_point_at(plan, first_column, term.block), plan.zero_points.column,
        [&](int i, const std::byte* place) { chunks.zero_points[i] = fetch<uint8_t>(place); });
    return chunks;
  }

  Quad<unsigned> numbers[count] = {};
  LoadedFloat scales[count];
  int zero_points[count] = {};

 private:
  /// A true loop. Unrolled, as in a Pack, this rare way would cost the usual one its registers.
  static __device__ __forceinline__ Quad<unsigned> gathered(const std::byte* place,
                                                            int64_t stride) {
    Quad<unsigned> words{};
#pragma unroll 1
    for (int byte = 0; byte < 16; ++byte, place += stride) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        words.of[i] = words.of[i] >> 8 | (i < 3 ? words.of[i + 1] : fetch<uint8_t>(place)) << 24;
    }
    return words;
  }
};

}  // namespace opdock::gpu
