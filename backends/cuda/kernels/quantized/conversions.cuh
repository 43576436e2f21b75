// The kernels of quantize_blocks and dequantize_blocks.
#pragma once

#include "kernels/device/floats.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/quantized/blocks.hpp"

namespace opdock::gpu {

/// NaN if any is.
__device__ __forceinline__ float largest_magnitude(const Quad<float>& x, float so_far) {
#pragma unroll
  for (const float each : x.of) so_far = larger(so_far, std::fabs(each));
  return so_far;
}

__device__ __forceinline__ Pack<int8_t, 4> quantized(const Quad<float>& x, float scale) {
  Pack<int8_t, 4> steps;
#pragma unroll
  for (int i = 0; i < 4; ++i) steps.set(i, rintf(x.of[i] / scale));
  return steps;
}

/// A team takes a block, and reads it twice.
static __global__ void __launch_bounds__(block_threads)
    quantize_in_blocks(const QuantizeBlocksPlan plan, std::byte* values, std::byte* x,
                       std::byte* scales) {
  using Plan = QuantizeBlocksPlan;
  const Team<block_threads> team(plan.teams);
  team.for_each_unit([&](int64_t unit, bool is_idle) {
    const Offsets<Plan::operands> at = plan.blocks.at(unit);
    const auto strand = [&](std::byte* address, int operand, int64_t first) {
      const int64_t stride = plan.to_next_element[operand];
      const int64_t left = plan.block_size - first;
      return Strand{address + at[operand] + first * stride,
                    stride,
                    left < 4 ? static_cast<int>(left) : 4,
                    {}};
    };
    const auto for_each_quad = [&](auto use) {
#pragma unroll 1
      for (int64_t first = 4 * team.member(); first < plan.block_size && !is_idle;
           first += 4 * team.size())
        use(first, widened<float>(strand(x, Plan::x, first)));
    };
    float largest = 0;
    for_each_quad([&](int64_t /*first*/, const Quad<float>& quad) {
      largest = largest_magnitude(quad, largest);
    });
    const float scale = team.combine(largest, [](float a, float b) { return larger(a, b); }) / 127;
    if (!is_idle && team.member() == 0) write<float>(scales + at[Plan::scales], scale);
    for_each_quad([&](int64_t first, const Quad<float>& quad) {
      quantized(quad, scale).store(strand(values, Plan::values, first));
    });
  });
}

/// A thread takes a byte.
static __global__ void __launch_bounds__(block_threads)
    dequantize_bytes(const DequantizeBlocksPlan plan, std::byte* out, const std::byte* weight,
                     const std::byte* scales, const std::byte* zero_points) {
  using Plan = DequantizeBlocksPlan;
  for_each_item(plan.bytes.size(), [&](int64_t item) {
    const Offsets<Plan::operands> at = plan.bytes.at(item);
    const int byte = fetch<uint8_t>(weight + at[Plan::weight]);
    const float scale = load_float(scales + at[Plan::scales], plan.dtype);
    const int zero = zero_points != nullptr ? fetch<uint8_t>(zero_points + at[Plan::zero_points])
                                            : 1 << (plan.bits - 1);
    std::byte* place = out + at[Plan::out];
#pragma unroll 1
    for (int shift = 0; shift < 8; shift += plan.bits, place += plan.to_next_element) {
      const int steps = (byte >> shift & ((1 << plan.bits) - 1)) - zero;
      store_float(place, static_cast<float>(steps) * scale, plan.dtype);
    }
  });
}

}  // namespace opdock::gpu
