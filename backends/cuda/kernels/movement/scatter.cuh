// The kernels of scatter. They wait for memory, not for arithmetic, so all dtypes share them.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/movement/scatter.hpp"

namespace opdock::gpu {

struct Scatter {
  using Plan = ScatterPlan;
  using Place = Offsets<Plan::operands>;

  /// What a thread for each update does, one launch after another.
  enum class Pass { clear, claim, write_if_last, widen, narrow };

  std::byte* out;
  const std::byte* indices;
  const std::byte* updates;
  std::byte* slots;
  ErrorWord* error_word;
  // For the method `sorted`: the slots in ascending order, and the turn that each came from.
  std::byte* sorted_positions = nullptr;
  std::byte* sorted_turns = nullptr;

  __device__ __forceinline__ void run_in_order(const Plan& plan, Place at) const {
#pragma unroll 1
    for (int64_t turn = 0; turn < plan.turns; ++turn, at.advance(plan.to_next_turn, 1)) {
      const int64_t position = position_of(plan, at);
      if (position >= 0) apply(plan, at, position);
    }
  }

  /// A whole block calls it. In each round, the first thread that waits for a target gets it.
  /// Targets that share a claim only wait longer.
  __device__ __forceinline__ void run_batches(const Plan& plan) const {
    // A prime, so that evenly spaced targets do not share claims.
    constexpr unsigned claim_count = 4093;
    constexpr unsigned unclaimed = ~0U;
    __shared__ unsigned claims[claim_count];
    for (unsigned i = threadIdx.x; i < claim_count && i < plan.extent; i += blockDim.x) {
      claims[i] = unclaimed;
    }
    __syncthreads();
#pragma unroll 1
    for (int64_t lane = blockIdx.x; lane < plan.each_source.size(); lane += gridDim.x) {
      Place at = plan.each_source.at(lane);
      at.advance(plan.to_next_turn, threadIdx.x);
#pragma unroll 1
      for (int64_t first = 0; first < plan.turns; first += blockDim.x) {
        const int64_t position = at[Plan::turn] < plan.turns ? position_of(plan, at) : -1;
        unsigned* claim = &claims[static_cast<unsigned>(position) % claim_count];
        bool waits = position >= 0;
        do {
          if (waits) atomicMin(claim, threadIdx.x);
          __syncthreads();
          // A loser may see the claim before or after it is given up: neither is its own number.
          if (waits && *claim == threadIdx.x) {
            *claim = unclaimed;
            waits = false;
            apply(plan, at, position);
          }
        } while (__syncthreads_or(waits) != 0);
        at.advance(plan.to_next_turn, blockDim.x);
      }
    }
  }

  /// Fills the slot of an index, for the sort.
  __device__ __forceinline__ void locate(const Plan& plan, const Place& at) const {
    write<int32_t>(slots + at[Plan::slot], position_of(plan, at));
  }

  /// Here `turn` is a rank among the sorted indices. The first of a run applies all of it.
  __device__ __forceinline__ void run_sorted(const Plan& plan, const Place& at) const {
    const auto* positions = reinterpret_cast<const int32_t*>(sorted_positions + at[Plan::slot]);
    if (positions[0] < 0 || (at[Plan::turn] > 0 && positions[-1] == positions[0])) return;
    with_type_of(plan.dtype, [&](auto type) { apply_run<decltype(type)>(plan, at, positions); });
  }

  /// Threads that share a target store the same value in it, except when they claim it.
  __device__ __forceinline__ void run_pass(const Plan& plan, Place at, Pass pass) const {
    const int64_t position = position_of(plan, at);
    if (position < 0) return;
    at.advance(plan.to_next_target, position);
    std::byte* slot = slots + at[Plan::slot];
    const auto turn = static_cast<unsigned>(at[Plan::turn]);
    switch (pass) {
      case Pass::clear: return write<unsigned>(slot, 0U);
      case Pass::claim: atomicMax(reinterpret_cast<unsigned*>(slot), turn); return;
      case Pass::write_if_last:
        if (fetch<unsigned>(slot) != turn) return;
        return with_type_of(plan.dtype, [&](auto type) { replace<decltype(type)>(at); });
      case Pass::widen:
        return write<float>(slot, read<Any<float>>(out + at[Plan::out], plan.dtype));
      case Pass::narrow:
        return write<Any<float>>(out + at[Plan::out], fetch<float>(slot), plan.dtype);
    }
  }

 private:
  /// Negative for a bad index, which is recorded.
  __device__ __forceinline__ int64_t position_of(const Plan& plan, const Place& at) const {
    const int64_t index = fetch<int64_t>(indices + at[Plan::indices]);
    if (index >= -plan.extent && index < plan.extent)
      return index < 0 ? index + plan.extent : index;
    error_word->record_bad_index(index, plan.extent);
    return -1;
  }

  template <class T>
  __device__ __forceinline__ void replace(const Place& at) const {
    using Bits = Unsigned<sizeof(T)>;
    write<Bits>(out + at[Plan::out], fetch<Bits>(updates + at[Plan::updates]));
  }

  static __device__ __forceinline__ bool is_arithmetic(const Plan& plan) {
    return plan.reduction == ScatterReduction::add || plan.reduction == ScatterReduction::mul;
  }

  /// For `add` and `mul`.
  template <class Number>
  static __device__ __forceinline__ Number combined(const Plan& plan, Number held, Number update) {
    using Wrapping = std::conditional_t<is_real<Number>, Number, uint64_t>;
    const auto a = convert<Wrapping>(held);
    const auto b = convert<Wrapping>(update);
    return convert<Number>(plan.reduction == ScatterReduction::add ? a + b : a * b);
  }

  /// For `max` and `min`.
  template <class Number>
  static __device__ __forceinline__ bool wins(const Plan& plan, Number held, Number update) {
    return (plan.reduction == ScatterReduction::max ? update > held : update < held) ||
           is_nan(update);
  }

  __device__ __forceinline__ void apply(const Plan& plan, Place at, int64_t position) const {
    at.advance(plan.to_next_target, position);
    with_type_of(plan.dtype, [&](auto type) {
      using T = decltype(type);
      using Number = Computed<T>;
      if (plan.reduction == ScatterReduction::replace) return replace<T>(at);
      const Number update = read<T>(updates + at[Plan::updates]);
      if (is_arithmetic(plan)) {
        std::byte* total = Half<T> ? slots + at[Plan::slot] : out + at[Plan::out];
        write<Number>(total, combined(plan, fetch<Number>(total), update));
      } else if (wins(plan, read<T>(out + at[Plan::out]), update)) {
        replace<T>(at);
      }
    });
  }

  /// The target stays in a register, and several updates are loaded before the first is used.
  template <class T>
  __device__ __forceinline__ void apply_run(const Plan& plan, const Place& at,
                                            const int32_t* positions) const {
    constexpr int in_flight = 4;
    const auto* turns = reinterpret_cast<const int64_t*>(sorted_turns + 2 * at[Plan::slot]);
    const int64_t ranks_left = plan.turns - at[Plan::turn];
    const int32_t position = positions[0];
    std::byte* target = out + at[Plan::out] + position * plan.to_next_target[Plan::out];
    T winner = fetch<T>(target);
    auto total = convert<Computed<T>>(winner);
    bool belongs[in_flight];
    int64_t first = 0;
    do {
      T loaded[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int64_t rank = first + i < ranks_left ? first + i : 0;
        const int64_t offset = (turns[rank] - at[Plan::turn]) * plan.to_next_turn[Plan::updates];
        belongs[i] = positions[rank] == position && rank == first + i;
        if (belongs[i]) loaded[i] = fetch<T>(updates + at[Plan::updates] + offset);
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (!belongs[i]) continue;
        const auto update = convert<Computed<T>>(loaded[i]);
        if (is_arithmetic(plan)) {
          total = combined(plan, total, update);
        } else if (wins(plan, total, update)) {
          total = update;
          winner = loaded[i];
        }
      }
      first += in_flight;
    } while (belongs[in_flight - 1]);
    // A winner keeps its bits, which a NaN of 16 bits would lose on its way through f32.
    write<T>(target, is_arithmetic(plan) ? convert<T>(total) : winner);
  }
};

}  // namespace opdock::gpu
