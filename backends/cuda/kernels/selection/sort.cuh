// The kernels of sort and top_k. See Note [Sorting].
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/selection/sort.hpp"

namespace opdock::gpu {

/// Its order as an unsigned number is the element's. The zeros share a key, and NaNs the largest.
template <class Key, class Number>
__device__ __forceinline__ Key sort_key(Number number) {
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<Number>) {
    if (is_nan(number)) return ~Key{0};
    if (number == 0) return sign;
    const auto bits = __builtin_bit_cast(Key, number);
    return (bits & sign) != 0 ? ~bits : bits | sign;
  } else if constexpr (std::is_signed_v<Number>) {
    return static_cast<Key>(static_cast<std::make_signed_t<Key>>(number)) ^ sign;
  } else {
    return number;
  }
}

/// Aligned so that it moves in one access.
template <class Key>
struct alignas(2 * sizeof(Key)) SortItem {
  __device__ __forceinline__ bool operator<(const SortItem& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }

  Key index;
  Key key;
};

/// Where a pass reads and writes: the call's operands, or the items in the workspace.
template <class Key>
struct SortEnds {
  using Item = SortItem<Key>;

  __device__ __forceinline__ Item get(const SortLanes& lanes, const SortPass& pass, int64_t lane,
                                      int64_t place) const {
    if (source != nullptr) return source[lane * pass.count + place];
    const std::byte* element =
        operands.x + lanes.lanes.at(lane)[SortLanes::x] + place * lanes.strides[SortLanes::x];
    Key key = 0;
    with_type_of(lanes.dtype, [&](auto type) {
      using T = decltype(type);
      if constexpr ((sizeof(T) == 8) == (sizeof(Key) == 8)) key = sort_key<Key>(read<T>(element));
    });
    return {static_cast<Key>(place), lanes.is_descending ? ~key : key};
  }

  /// For the item that has this rank in its span.
  __device__ __forceinline__ void put(const SortLanes& lanes, const SortPass& pass, int64_t lane,
                                      int64_t span, int64_t rank, Item item) const {
    const int64_t place = span * pass.kept + rank;
    if (rank >= pass.kept || place >= pass.count_after) return;
    if (pass.spans > 1) {
      target[lane * pass.count_after + place] = item;
      return;
    }
    const auto index = static_cast<int64_t>(item.index);
    const Offsets<SortLanes::operands> start = lanes.lanes.at(lane);
    const auto at = [&](int operand, int64_t steps) {
      return start[operand] + steps * lanes.strides[operand];
    };
    write<int64_t>(operands.indices + at(SortLanes::indices, place), index);
    if (operands.values == nullptr) return;
    // A key has lost the sign of a zero and the payload of a NaN, so the element is read again.
    with_type_of(lanes.dtype, [&](auto type) {
      using Word = Unsigned<sizeof(type)>;
      write<Word>(operands.values + at(SortLanes::values, place),
                  fetch<Word>(operands.x + at(SortLanes::x, index)));
    });
  }

  SortAddresses operands;
  const Item* source;  ///< Null in the first pass.
  Item* target;
};

/// Sorts each span of the tile. The first step of a stage compares mirrored places, so that every
/// comparison has the same direction.
template <class Item>
__device__ __forceinline__ void sort_spans(Item* items, int tile, int span) {
#pragma unroll 1
  for (int half = 1; half < span; half *= 2) {
#pragma unroll 1
    for (int distance = half; distance > 0; distance /= 2) {
      const int flipped = distance == half ? 2 * half - 1 : distance;
#pragma unroll 1
      for (int pair = threadIdx.x; pair < tile / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1));
        const Item first = items[low];
        const Item second = items[low ^ flipped];
        if (!(second < first)) continue;
        items[low] = second;
        items[low ^ flipped] = first;
      }
      __syncthreads();
    }
  }
}

template <class Key>
__global__ void __launch_bounds__(SortPass::most_threads)
    sort_tiles(const SortLanes lanes, const SortPass pass, const SortEnds<Key> ends) {
  using Item = SortItem<Key>;
  __shared__ Item items[SortPass::largest_tile];
  const int64_t all_spans = lanes.lanes.size() * pass.spans;
  const int spans_in_tile = pass.tile >> pass.span_bits;
#pragma unroll 1
  for (int64_t first = int64_t{blockIdx.x} * spans_in_tile; first < all_spans;
       first += int64_t{gridDim.x} * spans_in_tile) {
    // A tile has several spans only if each is a whole lane.
    const int64_t first_lane = pass.spans == 1 ? first : first / pass.spans;
    const int64_t span = first - first_lane * pass.spans;
    const auto for_each_place = [&](auto body) {
#pragma unroll 1
      for (int i = threadIdx.x; i < pass.tile; i += blockDim.x)
        body(items[i], first_lane + (i >> pass.span_bits), i & (pass.span - 1));
    };
    for_each_place([&](Item& item, int64_t lane, int64_t rank) {
      const int64_t place = span * pass.span + rank;
      const bool exists = lane < lanes.lanes.size() && place < pass.count;
      item = exists ? ends.get(lanes, pass, lane, place) : Item{~Key{0}, ~Key{0}};
    });
    __syncthreads();
    sort_spans(items, pass.tile, static_cast<int>(pass.span));
    // A thread reads only the places that it fills in the next round, which so needs no barrier.
    for_each_place([&](const Item& item, int64_t lane, int64_t rank) {
      if (lane < lanes.lanes.size()) ends.put(lanes, pass, lane, span, rank, item);
    });
  }
}

/// An item's rank is its place in its own run, plus the items of the other run that precede it.
template <class Key>
__global__ void __launch_bounds__(block_threads)
    merge_runs(const SortLanes lanes, const SortPass pass, const SortEnds<Key> ends) {
  for_each_item(lanes.lanes.size() * pass.count, [&](int64_t number) {
    const int64_t lane = number / pass.count;
    const auto place = static_cast<uint32_t>(number - lane * pass.count);
    const auto length = static_cast<uint32_t>(pass.span / 2);
    const auto count = static_cast<uint32_t>(pass.count);
    const SortItem<Key>* items = ends.source + lane * pass.count;
    const SortItem<Key> item = items[place];
    const uint32_t run = place / length;
    const uint32_t other = (run ^ 1) * length;
    uint32_t low = other;
    uint32_t high = other < count ? min(other + length, count) : other;
    while (low < high) {
      const uint32_t middle = low + (high - low) / 2;
      if (items[middle] < item) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    ends.put(lanes, pass, lane, run / 2, (place - run * length) + (low - other), item);
  });
}

template <class Key>
void launch_sort_passes(const SortPlan& plan, const SortAddresses& addresses, cudaStream_t stream) {
  SortEnds<Key> ends{addresses, nullptr, nullptr};
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    const SortPass& pass = plan.passes[i];
    ends.source = ends.target;
    if (pass.spans > 1)
      ends.target =
          reinterpret_cast<SortItem<Key>*>(addresses.workspace + i % 2 * plan.buffer_bytes);
    if (pass.tile != 0) {
      sort_tiles<Key><<<pass.grid.blocks, pass.grid.threads, 0, stream>>>(plan.lanes, pass, ends);
    } else {
      merge_runs<Key><<<pass.grid.blocks, pass.grid.threads, 0, stream>>>(plan.lanes, pass, ends);
    }
    check_launch();
  }
}

}  // namespace opdock::gpu
