// Products of 8-bit integers, four terms to an instruction. Unsigned factors and their zero points
// are lowered by 128, and the zero points come in afterwards: over n terms, the sum of
// (a - p) * (b - q) is sum(a * b) - q * sum(a) - p * sum(b) + n * p * q. All of it wraps alike.
#pragma once

#include <opdock/generated/args/integer_products.hpp>

#include "kernels/device/dot.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/product/activation.cuh"
#include "kernels/quantized/integer_product.hpp"

namespace opdock::gpu::integer_product {

using Plan = IntegerProductPlan;
using Place = Offsets<Plan::operands>;

struct Sums {
  unsigned products;
  unsigned a;
  unsigned b;
};

/// Sixteen of a line's `terms`, from number `first` on, as signed bytes. Missing ones are 0.
__device__ __forceinline__ Quad<unsigned> load_signed(std::byte* line, int64_t stride,
                                                      int64_t first, int64_t terms,
                                                      bool is_unsigned) {
  if (first >= terms) return {};
  const unsigned flip = is_unsigned ? sign_bits : 0;
  const int count = terms - first < 16 ? static_cast<int>(terms - first) : 16;
  const auto bytes = Pack<uint8_t, 16>::load({line + first * stride, stride, count, {}},
                                             static_cast<uint8_t>(flip));
  return {bytes.word(0) ^ flip, bytes.word(1) ^ flip, bytes.word(2) ^ flip, bytes.word(3) ^ flip};
}

struct Operands {
  static Operands of(const Plan& plan, const sdk::Invocation& call) {
    if (plan.result == Plan::Result::sums) return of_factors(sdk::IntMatmulArgs(call.raw()));
    const auto with_scale = [](const auto& args) {
      Operands operands = of_factors(args);
      operands.scale = args.scale().data();
      operands.bias = address_of(args.bias());
      return operands;
    };
    if (plan.result == Plan::Result::scaled) {
      const sdk::ScaledMatmulArgs args(call.raw());
      Operands operands = with_scale(args);
      operands.addend = address_of(args.addend());
      return operands;
    }
    const sdk::QuantizedMatmulArgs args(call.raw());
    Operands operands = with_scale(args);
    operands.out_zero = args.out_zero_point().data();
    return operands;
  }

  template <class Args>
  static Operands of_factors(const Args& args) {
    return {args.out().data(), args.a().data(), args.b().data(), address_of(args.a_zero_point()),
            address_of(args.b_zero_point())};
  }

  /// Sixteen terms of a row of a or a column of b.
  __device__ __forceinline__ Quad<unsigned> load(const Plan& plan, int factor, int64_t offset,
                                                 int64_t first) const {
    const bool is_a = factor == Plan::a;
    return load_signed((is_a ? a : b) + offset, plan.to_next_term[factor], first, plan.terms,
                       is_a ? plan.is_a_unsigned : plan.is_b_unsigned);
  }

  /// `at` is the place of the output.
  __device__ __forceinline__ void finish(const Plan& plan, const Place& at, int64_t column,
                                         const Sums& sums) const {
    const unsigned p = lowered(a_zero, 0, plan.is_a_unsigned);
    const unsigned q = lowered(b_zero, column * plan.b_zero_stride, plan.is_b_unsigned);
    const auto sum = static_cast<int32_t>(sums.products - q * sums.a - p * sums.b +
                                          static_cast<unsigned>(plan.terms) * p * q);
    std::byte* const place = out + at[Plan::out];
    if (plan.result == Plan::Result::sums) return write<int32_t>(place, sum);

    const float factor = fetch<float>(scale + column * plan.scale_stride);
    auto real = static_cast<float>(sum);
    if (plan.result == Plan::Result::scaled) {
      real *= factor;
      if (bias != nullptr) real += fetch<float>(bias + at[Plan::bias]);
      if (addend != nullptr) real += fetch<float>(addend + at[Plan::addend]);
      if (plan.activation != Activation::none) real = activated(real, plan.activation);
      return write<float>(place, real);
    }
    if (bias != nullptr) real += static_cast<float>(fetch<int32_t>(bias + at[Plan::bias]));
    real *= factor;
    real = rintf(plan.activation == Activation::relu && real < 0 ? 0 : real);
    if (plan.is_a_unsigned) return write<uint8_t>(place, real + fetch<uint8_t>(out_zero));
    write<int8_t>(place, real + fetch<int8_t>(out_zero));
  }

  std::byte* out;
  std::byte* a;
  std::byte* b;
  const std::byte* a_zero;
  const std::byte* b_zero;
  const std::byte* scale = nullptr;
  const std::byte* bias = nullptr;
  const std::byte* addend = nullptr;
  const std::byte* out_zero = nullptr;

 private:
  static __device__ __forceinline__ int lowered(const std::byte* zeros, int64_t offset,
                                                bool is_unsigned) {
    const uint8_t bits = zeros != nullptr ? fetch<uint8_t>(zeros + offset) : 0;
    return is_unsigned ? bits - 128 : static_cast<int8_t>(bits);
  }
};

__device__ __forceinline__ unsigned plus_bytes(unsigned sum, const Quad<unsigned>& bytes) {
#pragma unroll
  for (const unsigned word : bytes.of) sum = dot4(word, four_ones, sum);
  return sum;
}

/// Each thread brings 16 terms of one row and of one column, and sums those on the way. The next
/// slab is on its way while this one is multiplied.
static __global__ void __launch_bounds__(block_threads, 2)
    multiply_integer_tiles(const Plan plan, const Operands operands) {
  constexpr int quads = block_threads / tile::edge;
  __shared__ tile::Slab<unsigned, quads> slabs[2];
  __shared__ unsigned line_sums[2][tile::edge];
  __shared__ tile::Places<Plan::operands> rows;
  const auto line = static_cast<int>(threadIdx.x / quads);
  const auto quad = static_cast<int>(threadIdx.x % quads);
  for (int64_t unit = blockIdx.x; unit < plan.units.size(); unit += gridDim.x) {
    const Offsets<3> corner = plan.units.at(unit);
    const Place batch = plan.batches.at(corner[0]);
    rows.find(plan.rows, corner[1]);
    const int64_t column = corner[2] + line < plan.columns ? corner[2] + line : corner[2];
    const int64_t a_offset = batch[Plan::a] + rows[line][Plan::a];
    const int64_t b_offset = batch[Plan::b] + column * plan.to_next_column[Plan::b];

    unsigned products[4][4] = {};
    unsigned own_sums[2] = {};
    // Each round loads the slab at `next`, and multiplies the one that the round before loaded.
#pragma unroll 1
    for (int64_t next = 0;; next += 16 * quads) {
      const Quad<unsigned> loaded[2] = {operands.load(plan, Plan::a, a_offset, next + 16 * quad),
                                        operands.load(plan, Plan::b, b_offset, next + 16 * quad)};
      if (next != 0) {
        const auto missing = static_cast<int>(next > plan.terms ? next - plan.terms : 0);
        tile::accumulate(products, slabs[0], slabs[1], 4 * quads - missing / 4,
                         [](unsigned a, unsigned b, unsigned sum) { return dot4(a, b, sum); });
        __syncthreads();
      }
      if (next >= plan.terms) break;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        slabs[i].lines[line][quad] = loaded[i];
        own_sums[i] = plus_bytes(own_sums[i], loaded[i]);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const unsigned sum = sum_of_neighbours(own_sums[i], quads);
      if (quad == 0) line_sums[i][line] = sum;
    }
    __syncthreads();
    tile::for_each_output(
        plan.rows.size() - corner[1], plan.columns - corner[2],
        [&](int i, int j) { return products[i][j]; },
        [&](int i, int j, unsigned sum) {
          Place at = rows[i];
          at.advance(batch, 1);
          at.advance(plan.to_next_column, corner[2] + j);
          operands.finish(plan, at, corner[2] + j, {sum, line_sums[0][i], line_sums[1][j]});
        });
  }
}

/// For few rows or columns, a team computes each output. See Note [Teams].
static __global__ void __launch_bounds__(block_threads)
    multiply_integers_in_teams(const Plan plan, const Operands operands) {
  struct Terms {
    Quad<unsigned> a;
    Quad<unsigned> b;
  };
  const Team<block_threads> team(plan.teams);
  team.for_each_unit([&](int64_t unit, bool is_idle) {
    const Offsets<3> output = plan.units.at(unit);
    Place at = plan.batches.at(output[0]);
    at.advance(plan.rows.at(output[1]), 1);
    at.advance(plan.to_next_column, output[2]);
    Sums sums{};
    team.for_each_step<2>(
        is_idle ? 0 : (plan.terms + 15) / 16,
        [&](int64_t step) {
          return Terms{operands.load(plan, Plan::a, at[Plan::a], 16 * step),
                       operands.load(plan, Plan::b, at[Plan::b], 16 * step)};
        },
        [&](const Terms& terms) {
#pragma unroll
          for (int i = 0; i < 4; ++i)
            sums.products = dot4(terms.a.of[i], terms.b.of[i], sums.products);
          sums.a = plus_bytes(sums.a, terms.a);
          sums.b = plus_bytes(sums.b, terms.b);
        },
        [] {});
    sums = team.combine(sums, [](const Sums& x, const Sums& y) {
      return Sums{x.products + y.products, x.a + y.a, x.b + y.b};
    });
    if (!is_idle && team.member() == 0) operands.finish(plan, at, output[2], sums);
  });
}

}  // namespace opdock::gpu::integer_product
