// The kernels of nonzero and non_max_suppression, and the launches of the sort.
#include <opdock/generated/args/boxes.hpp>

#include "kernels/selection/search.hpp"
#include "kernels/selection/sort.cuh"

namespace opdock::gpu {
namespace {

template <class Number>
struct Prefix {
  Number before;  ///< The sum over the threads before the caller.
  Number total;
};

/// For all threads of a block from `scanning_threads`.
template <class Number>
__device__ __forceinline__ Prefix<Number> scan_block(Number own) {
  constexpr auto every_lane = ~decltype(__activemask()){};
  constexpr int narrowest_warp = 32;
  __shared__ Number warp_totals[block_threads / narrowest_warp];
  const int lane = static_cast<int>(threadIdx.x) % warpSize;
  const int warp = static_cast<int>(threadIdx.x) / warpSize;
  Number running = own;
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const Number earlier = __shfl_up_sync(every_lane, running, distance);
    if (lane >= distance) running += earlier;
  }
  if (lane == warpSize - 1) warp_totals[warp] = running;
  __syncthreads();
  Prefix<Number> prefix{running - own, 0};
  for (int other = 0; other < static_cast<int>(blockDim.x) / warpSize; ++other) {
    if (other < warp) prefix.before += warp_totals[other];
    prefix.total += warp_totals[other];
  }
  __syncthreads();
  return prefix;
}

/// One block replaces each count by the sum of those before it, and appends the total.
__global__ void __launch_bounds__(block_threads) sum_counts(int64_t* counts, int64_t size) {
  int64_t total = 0;
  for (int64_t first = 0; first < size; first += blockDim.x) {
    const int64_t i = first + threadIdx.x;
    const auto prefix = scan_block<long long>(i < size ? counts[i] : 0);
    if (i < size) counts[i] = total + prefix.before;
    total += prefix.total;
  }
  if (threadIdx.x == 0) counts[size] = total;
}

int64_t wait_for_total(int64_t* counts, int64_t size, cudaStream_t stream) {
  sum_counts<<<1, scanning_threads(size), 0, stream>>>(counts, size);
  check_launch();
  int64_t total = 0;
  check(cudaMemcpyAsync(&total, counts + size, sizeof(total), cudaMemcpyDeviceToHost, stream),
        "reading the size of the output");
  check(cudaStreamSynchronize(stream), "waiting for the size of the output");
  return total;
}

/// Without `out`, it counts. With it, `counts` must have been summed.
__global__ void __launch_bounds__(block_threads)
    find_nonzero(const NonzeroPlan plan, const std::byte* x, DType dtype, int64_t* counts,
                 int64_t* out) {
  constexpr int share = NonzeroPlan::elements_per_thread;
  for (int64_t chunk = blockIdx.x; chunk < plan.chunks; chunk += gridDim.x) {
    const int64_t first = chunk * NonzeroPlan::chunk + int64_t{threadIdx.x} * share;
    unsigned found = 0;
#pragma unroll 1
    for (int i = 0; i < share && first + i < plan.elements.size(); ++i) {
      const std::byte* element = x + plan.elements.at(first + i)[0];
      with_type_of(dtype, [&](auto type) {
        if (read<decltype(type)>(element) != 0) found |= 1U << i;
      });
    }
    const Prefix<int> prefix = scan_block<int>(__popc(found));
    if (out == nullptr) {
      if (threadIdx.x == 0) counts[chunk] = prefix.total;
      continue;
    }
    const int64_t columns = counts[plan.chunks];
    for (int64_t column = counts[chunk] + prefix.before; found != 0; found &= found - 1, ++column) {
      auto rest = static_cast<uint64_t>(first + __ffs(static_cast<int>(found)) - 1);
      for (int axis = plan.rank - 1; axis >= 0; --axis)
        out[axis * columns + column] = static_cast<int64_t>(plan.extents[axis].divide(rest));
    }
  }
}

using Box = SuppressionPlan::Box;

/// A product that the compiler cannot contract with a later sum, which would change which boxes
/// are kept.
__device__ __forceinline__ float rounded_product(float a, float b) { return fmaf(a, b, 0.0F); }

/// A box with a NaN gets an area of NaN.
__device__ __forceinline__ Box read_box(const std::byte* first, int64_t stride) {
  Box box;
  float sides[2];
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const float a = fetch<float>(first + side * stride);
    const float b = fetch<float>(first + (side + 2) * stride);
    box.low[side] = fminf(a, b);
    box.high[side] = fmaxf(a, b);
    sides[side] = fabsf(a - b);
  }
  box.area = rounded_product(sides[0], sides[1]);
  return box;
}

__device__ __forceinline__ bool overlap_too_much(const Box& a, const Box& b, float most) {
  const auto shared = [&](int side) {
    return fminf(a.high[side], b.high[side]) - fmaxf(a.low[side], b.low[side]);
  };
  if (shared(0) <= 0 || shared(1) <= 0) return false;
  const float common = rounded_product(shared(0), shared(1));
  return common / (a.area + b.area - common) > most;
}

struct SuppressionAddresses {
  const std::byte* boxes;
  const std::byte* scores;
  const std::byte* threshold;  ///< May be null.
  /// The indices of the kept boxes replace those at the start of each lane.
  int64_t* order;
  Box* kept;
  int64_t* counts;
};

/// A block goes through a lane, with a candidate for each thread. All are tried against the boxes
/// that were kept before. Then the best that is left is kept, and tried against the others.
__global__ void __launch_bounds__(block_threads)
    suppress(const SuppressionPlan plan, const SuppressionAddresses at) {
  __shared__ unsigned best;
  for (int64_t lane = blockIdx.x; lane < plan.lanes.size(); lane += gridDim.x) {
    const Offsets<2> start = plan.lanes.at(lane);
    int64_t* order = at.order + lane * plan.box_count;
    Box* kept = at.kept + lane * plan.limit;
    int64_t count = 0;
    for (int64_t first = 0; first < plan.box_count && count < plan.limit; first += blockDim.x) {
      bool is_alive = first + threadIdx.x < plan.box_count;
      const int64_t index = is_alive ? order[first + threadIdx.x] : 0;
      Offsets<2> place = start;
      place.advance(plan.to_next_box, index);
      const float score = fetch<float>(at.scores + place[SuppressionPlan::scores]);
      is_alive &= at.threshold != nullptr ? score > fetch<float>(at.threshold) : !is_nan(score);
      const Box box = read_box(at.boxes + place[SuppressionPlan::boxes], plan.to_next_coordinate);
      for (int64_t tried = 0; count < plan.limit; ++count) {
        for (; tried < count && is_alive; ++tried)
          is_alive = !overlap_too_much(kept[tried], box, plan.max_overlap);
        if (threadIdx.x == 0) best = block_threads;
        if (__syncthreads_or(is_alive) == 0) break;
        if (is_alive) atomicMin(&best, threadIdx.x);
        __syncthreads();
        if (threadIdx.x == best) {
          kept[count] = box;
          order[count] = index;
          is_alive = false;
        }
        __syncthreads();
      }
    }
    if (threadIdx.x == 0) at.counts[lane] = count;
  }
}

__global__ void __launch_bounds__(block_threads)
    list_kept(const SuppressionPlan plan, const SuppressionAddresses at, int64_t* out) {
  for (int64_t lane = blockIdx.x; lane < plan.lanes.size(); lane += gridDim.x) {
    const int64_t first = at.counts[lane];
    for (int64_t i = threadIdx.x; i < at.counts[lane + 1] - first; i += blockDim.x) {
      int64_t* row = out + 3 * (first + i);
      row[0] = lane / plan.classes;
      row[1] = lane % plan.classes;
      row[2] = at.order[lane * plan.box_count + i];
    }
  }
}

}  // namespace

void launch_sort(const SortPlan& plan, const SortAddresses& addresses, cudaStream_t stream) {
  if (plan.item_bytes() == sizeof(SortItem<uint32_t>)) {
    launch_sort_passes<uint32_t>(plan, addresses, stream);
  } else {
    launch_sort_passes<uint64_t>(plan, addresses, stream);
  }
}

void launch_nonzero(const NonzeroPlan& plan, const sdk::Invocation& call) {
  const sdk::Operand x = call.operand(0);
  auto* counts = call.workspace<int64_t>();
  const auto find = [&](int64_t* out) {
    find_nonzero<<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
        plan, x.data(), x.dtype(), counts, out);
    check_launch();
  };
  find(nullptr);
  const int64_t total = wait_for_total(counts, plan.chunks, stream_of(call));
  const sdk::Operand out = call.allocate_output(0, {plan.rank, total});
  if (out.element_count() != 0) find(out.data<int64_t>());
}

void launch_suppression(const SuppressionPlan& plan, const SortPlan& ranking,
                        const sdk::Invocation& call) {
  const sdk::NonMaxSuppressionArgs args(call.raw());
  cudaStream_t stream = stream_of(call);
  std::byte* workspace = call.workspace();
  const SuppressionAddresses at{args.boxes().data(),
                                args.scores().data(),
                                address_of(args.score_threshold()),
                                reinterpret_cast<int64_t*>(workspace + plan.order_offset),
                                reinterpret_cast<Box*>(workspace + plan.kept_offset),
                                reinterpret_cast<int64_t*>(workspace + plan.counts_offset)};
  launch_sort(ranking, {at.scores, nullptr, workspace + plan.order_offset, workspace}, stream);
  suppress<<<plan.grid.blocks, plan.grid.threads, 0, stream>>>(plan, at);
  check_launch();
  const int64_t total = wait_for_total(at.counts, plan.lanes.size(), stream);
  const sdk::Operand out = call.allocate_output(0, {total, 3});
  if (total == 0) return;
  list_kept<<<plan.grid.blocks, plan.grid.threads, 0, stream>>>(plan, at, out.data<int64_t>());
  check_launch();
}

}  // namespace opdock::gpu
