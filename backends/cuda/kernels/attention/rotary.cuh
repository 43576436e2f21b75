// The kernel of rotary.
#pragma once

#include "kernels/attention/rotary.hpp"
#include "kernels/device/pack.cuh"
#include "kernels/device/threads.cuh"

namespace opdock::gpu {

struct RotaryOperands {
  std::byte* of[RotaryPlan::operands];
};

template <class T>
__global__ void __launch_bounds__(block_threads)
    turn_pairs(const RotaryPlan plan, const RotaryOperands operands) {
  using Plan = RotaryPlan;
  using Elements = Pack<T, Plan::width>;
  const auto strand = [&](const auto& walk, const auto& step, int operand, int64_t shift) {
    return Strand{operands.of[operand] + step.offsets[operand] + shift, walk.stride(operand),
                  step.count, plan.dtype};
  };
  for_each_item(plan.items, [&](int64_t item) {
    if (item >= plan.pairs.size()) {
      const auto step = plan.rest.at(item - plan.pairs.size());
      Elements::load(strand(plan.rest, step, Plan::x, plan.to_rest[Plan::x]))
          .store(strand(plan.rest, step, Plan::out, plan.to_rest[Plan::out]));
      return;
    }
    const auto step = plan.pairs.at(item);
    const auto a = Elements::load(strand(plan.pairs, step, Plan::x, 0));
    const auto b = Elements::load(strand(plan.pairs, step, Plan::x, plan.to_second[Plan::x]));
    const auto cosines = Elements::load(strand(plan.pairs, step, Plan::cosines, 0));
    const auto sines = Elements::load(strand(plan.pairs, step, Plan::sines, 0));
    Elements first;
    Elements second;
#pragma unroll
    for (int i = 0; i < Plan::width; ++i) {
      first.set(i, a[i] * cosines[i] - b[i] * sines[i]);
      second.set(i, a[i] * sines[i] + b[i] * cosines[i]);
    }
    first.store(strand(plan.pairs, step, Plan::out, 0));
    second.store(strand(plan.pairs, step, Plan::out, plan.to_second[Plan::out]));
  });
}

}  // namespace opdock::gpu
