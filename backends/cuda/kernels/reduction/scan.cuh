// The kernel of cumsum. sum.cu compiles it, with the same classes of totals as sum has.
#pragma once

#include "kernels/device/pack.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/reduction/scan.hpp"

namespace opdock::gpu {

/// Eight terms pay for the scan that follows them. A pack of over 32 bytes would coalesce badly.
template <class T>
inline constexpr int scan_width = sizeof(T) < 8 ? 8 : 4;

template <class Number, int width>
__device__ __forceinline__ void reverse(Number (&numbers)[width]) {
#pragma unroll
  for (int i = 0; i < width / 2; ++i) {
    const Number first = numbers[i];
    numbers[i] = numbers[width - 1 - i];
    numbers[width - 1 - i] = first;
  }
}

/// Returns the merger of the states of the members before this one, and leaves that of the whole
/// team in `state`. All of a block's threads must call it.
template <class Total, class State>
__device__ __forceinline__ State exclusive_scan(const Teams& teams, State& state) {
  const auto thread = static_cast<int>(threadIdx.x);
  const int span = teams.spacing() * teams.size();
  State before{};
  int distance = teams.spacing();
#pragma unroll 1
  for (; distance < span && distance < warpSize; distance *= 2) {
    const State other = shuffle_xor(state, distance);
    if ((thread & distance) != 0) before = Total::merge(other, before);
    state = Total::merge(state, other);
  }
  if (distance == span) return before;

  __shared__ State states[block_threads];
  states[thread] = state;
  __syncthreads();
  const int first = (thread & ~(span - 1)) + (thread & (distance - 1));
  state = {};
#pragma unroll 1
  for (int other = first; other < first + span; other += distance) {
    if (other == thread) before = Total::merge(state, before);
    state = Total::merge(state, states[other]);
  }
  __syncthreads();
  return before;
}

/// The grid's y axis counts the chunks. Without `out`, it only leaves their totals.
template <class Total, class T>
__global__ void __launch_bounds__(block_threads)
    scan_chunks(const ScanPlan plan, std::byte* out, std::byte* x, typename Total::State* totals) {
  using State = typename Total::State;
  constexpr int width = scan_width<T>;
  using Elements = Pack<T, width>;
  const Team<block_threads> team(plan.teams);
  const auto merge = [](State a, State b) { return Total::merge(a, b); };
  const int64_t packs = plan.packs.size();
  const int64_t begin = blockIdx.y * plan.chunk_packs;
  const int64_t end = begin + plan.chunk_packs < packs ? begin + plan.chunk_packs : packs;

  team.for_each_unit([&](int64_t lane, bool is_idle) {
    const Offsets<ScanPlan::operands> start = plan.lanes.at(lane);
    const auto strand = [&](std::byte* first, int operand, int64_t pack) {
      const auto step = plan.packs.in_row(start, plan.is_reversed ? packs - 1 - pack : pack);
      return Strand{first + step.offsets[operand], plan.packs.stride(operand), step.count, {}};
    };
    const auto load = [&](int64_t pack) {
      return pack < end ? Elements::load(strand(x, ScanPlan::x, pack)) : Elements{};
    };

    Total carry;
    if (out != nullptr && blockIdx.y > 0) {
      Total share;
      for (unsigned chunk = team.member(); chunk < blockIdx.y; chunk += team.size()) {
        share.absorb(totals[lane * plan.teams.splits + chunk]);
      }
      carry.absorb(team.combine(share.state(), merge));
    }

    Elements next = load(begin + team.member());
#pragma unroll 1
    for (int64_t first = begin; first < end; first += team.size()) {
      const int64_t pack = first + team.member();
      Computed<T> numbers[width];
#pragma unroll
      for (int i = 0; i < width; ++i) numbers[i] = next[i];
      next = load(pack + team.size());
      if (plan.is_reversed) reverse(numbers);
      const auto term = [&](int i) { return Total::state_of(numbers[i]); };
      State total = term(0);
#pragma unroll
      for (int i = 1; i < width; ++i) total = merge(total, term(i));

      if (out != nullptr) {
        const State base = merge(carry.state(), exclusive_scan<Total>(plan.teams, total));
        State own{};
#pragma unroll
        for (int i = 0; i < width; ++i) {
          const State before = own;
          own = merge(own, term(i));
          numbers[i] = Total::value_of(merge(base, plan.is_exclusive ? before : own));
        }
        if (plan.is_reversed) reverse(numbers);
        Elements results;
#pragma unroll
        for (int i = 0; i < width; ++i) results.set(i, numbers[i]);
        if (pack < end && !is_idle) results.store(strand(out, ScanPlan::out, pack));
      }
      carry.absorb(total);
    }

    if (out != nullptr) return;
    const State total = team.combine(carry.state(), merge);
    if (team.member() == 0 && !is_idle) totals[lane * plan.teams.splits + blockIdx.y] = total;
  });
}

template <class Total, class T>
void launch_scan(const ScanPlan& plan, const sdk::Invocation& call) {
  const auto launch = [&](std::byte* out, unsigned chunks) {
    const dim3 blocks(plan.teams.grid.blocks, chunks);
    scan_chunks<Total, T><<<blocks, plan.teams.grid.threads, 0, stream_of(call)>>>(
        plan, out, call.operand(0).data(), call.workspace<typename Total::State>());
    check_launch();
  };
  // Nothing follows the last chunk, so its total is not needed.
  if (plan.teams.splits > 1) launch(nullptr, plan.teams.splits - 1);
  launch(call.output().data(), plan.teams.splits);
}

template <class Total, class T>
Scanner scanner() {
  return {launch_scan<Total, T>, scan_width<T>, sizeof(typename Total::State)};
}

}  // namespace opdock::gpu
