// Cooperative groups with CUDA's interface: the grid, the block, and groups within a warp.
#pragma once

#include <hip/hip_runtime.h>

#include "lanes.hpp"

namespace opdock_hip_compat {

__device__ inline unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

}  // namespace opdock_hip_compat

namespace cooperative_groups {

/// Any group. Those below add no state that this needs, so they convert to it.
class thread_group {
 public:
  __device__ unsigned long long size() const { return size_; }
  __device__ unsigned long long num_threads() const { return size_; }
  __device__ unsigned long long thread_rank() const { return rank_; }

  __device__ void sync() const {
    switch (level_) {
      case Level::warp: return opdock_hip_compat::sync_lanes();
      case Level::block: return __syncthreads();
      case Level::grid: return __ockl_grid_sync();
      case Level::devices: return __ockl_multi_grid_sync();
    }
  }

 protected:
  enum class Level { warp, block, grid, devices };

  __device__ thread_group(Level level, unsigned long long size, unsigned long long rank,
                          opdock_hip_compat::Lanes lanes = 0)
      : level_(level), size_(size), rank_(rank), lanes_(lanes) {}

  Level level_;
  unsigned long long size_;
  unsigned long long rank_;
  /// The members, if they lie within a warp.
  opdock_hip_compat::Lanes lanes_;

  friend class coalesced_group;
};

class multi_grid_group : public thread_group {
 public:
  __device__ multi_grid_group()
      : thread_group(Level::devices, __ockl_multi_grid_size(), __ockl_multi_grid_thread_rank()) {}

  static __device__ bool is_valid() { return __ockl_multi_grid_is_valid() != 0; }
  static __device__ unsigned num_grids() { return __ockl_multi_grid_num_grids(); }
  static __device__ unsigned grid_rank() { return __ockl_multi_grid_grid_rank(); }
};

class grid_group : public thread_group {
 public:
  __device__ grid_group()
      : thread_group(Level::grid, num_blocks() * opdock_hip_compat::threads_in_block(),
                     block_rank() * opdock_hip_compat::threads_in_block() +
                         opdock_hip_compat::rank_in_block()) {}

  static __device__ bool is_valid() { return __ockl_grid_is_valid() != 0; }
  static __device__ void sync() { __ockl_grid_sync(); }
  static __device__ dim3 block_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
  static __device__ dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
  static __device__ dim3 group_dim() { return dim_blocks(); }
  static __device__ unsigned long long num_blocks() {
    return 1ULL * gridDim.x * gridDim.y * gridDim.z;
  }
  static __device__ unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
};

class thread_block : public thread_group {
 public:
  __device__ thread_block() : thread_group(Level::block, size(), thread_rank()) {}

  static __device__ void sync() { __syncthreads(); }
  static __device__ unsigned size() { return opdock_hip_compat::threads_in_block(); }
  static __device__ unsigned num_threads() { return size(); }
  static __device__ unsigned thread_rank() { return opdock_hip_compat::rank_in_block(); }
  static __device__ dim3 group_index() { return grid_group::block_index(); }
  static __device__ dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  static __device__ dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
  static __device__ dim3 group_dim() { return dim_threads(); }
};

/// Any set of lanes. As on NVIDIA's GPUs, it lies within 32 neighbouring lanes, so that a vote fits
/// the `unsigned` in which CUDA code keeps it.
class coalesced_group : public thread_group {
 public:
  using Lanes = opdock_hip_compat::Lanes;

  /// It is number `meta_rank` of `meta_size` groups that its parent was split into.
  __device__ coalesced_group(Lanes lanes, unsigned meta_rank, unsigned meta_size)
      : thread_group(Level::warp, __builtin_popcountll(lanes),
                     opdock_hip_compat::count_below(lanes, __lane_id()), lanes),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  /// The caller's tile, when `parent` is cut into tiles of `width` threads.
  __device__ coalesced_group(const thread_group& parent, unsigned width)
      : coalesced_group(lanes_of_tile(parent, width), parent.thread_rank() / width,
                        (parent.size() + width - 1) / width) {}

  __device__ Lanes lanes() const { return lanes_; }
  __device__ unsigned size() const { return size_; }
  __device__ unsigned num_threads() const { return size_; }
  __device__ unsigned thread_rank() const { return rank_; }
  __device__ unsigned meta_group_rank() const { return meta_rank_; }
  __device__ unsigned meta_group_size() const { return meta_size_; }
  static __device__ void sync() { opdock_hip_compat::sync_lanes(); }

  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl(T value, unsigned rank) const {
    return opdock_hip_compat::read_lane(
        value, opdock_hip_compat::lowest_lane(without_lowest(lanes_, rank % size())));
  }
  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl_up(T value, unsigned delta) const {
    return shfl(value, delta <= thread_rank() ? thread_rank() - delta : thread_rank());
  }
  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl_down(T value, unsigned delta) const {
    return shfl(value, delta < size() - thread_rank() ? thread_rank() + delta : thread_rank());
  }

  __device__ int any(int predicate) const { return (__ballot(predicate) & lanes_) != 0; }
  __device__ int all(int predicate) const { return !any(!predicate); }
  __device__ unsigned ballot(int predicate) const { return by_rank(__ballot(predicate)); }
  template <class T>
  __device__ unsigned match_any(T value) const {
    return by_rank(opdock_hip_compat::matching_lanes(lanes_, value));
  }
  template <class T>
  __device__ unsigned match_all(T value, int& are_equal) const {
    are_equal = opdock_hip_compat::matching_lanes(lanes_, value) == lanes_;
    return are_equal ? by_rank(lanes_) : 0;
  }

 private:
  static __device__ Lanes without_lowest(Lanes lanes, unsigned count) {
    for (; count > 0; --count) lanes &= lanes - 1;
    return lanes;
  }

  static __device__ Lanes lanes_of_tile(const thread_group& parent, unsigned width) {
    if (parent.level_ != Level::warp) return opdock_hip_compat::own_block(width);
    const Lanes rest = without_lowest(parent.lanes_, parent.rank_ / width * width);
    return rest ^ without_lowest(rest, width);
  }

  /// Moves the bit of each member from the place of its lane to that of its rank.
  __device__ unsigned by_rank(Lanes votes) const {
    unsigned result = 0;
    for (votes &= lanes_; votes != 0; votes &= votes - 1)
      result |= 1U << opdock_hip_compat::count_below(lanes_, opdock_hip_compat::lowest_lane(votes));
    return result;
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

template <unsigned width, class Parent = void>
class thread_block_tile;

/// Its lanes are neighbours, so it finds them without the searches of its base.
template <unsigned width>
class thread_block_tile<width, void> : public coalesced_group {
  static_assert(width > 0 && (width & (width - 1)) == 0 && width <= 64,
                "a tile must be a power of two, and no wider than a warp");
#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN_WAVEFRONT_SIZE)
  static_assert(width <= __AMDGCN_WAVEFRONT_SIZE, "a tile must be no wider than a warp");
#endif
  using Votes = typename std::conditional<width == 64, Lanes, unsigned>::type;

 public:
  explicit __device__ thread_block_tile(const thread_group& parent)
      : coalesced_group(opdock_hip_compat::own_block(width), parent.thread_rank() / width,
                        (parent.size() + width - 1) / width) {}

  static constexpr __device__ unsigned size() { return width; }
  static constexpr __device__ unsigned num_threads() { return width; }
  static __device__ unsigned thread_rank() { return __lane_id() % width; }

  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl(T value, unsigned rank) const {
    return opdock_hip_compat::read_lane(value, first_lane() + rank % width);
  }
  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl_up(T value, unsigned delta) const {
    return shfl(value, delta <= thread_rank() ? thread_rank() - delta : thread_rank());
  }
  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl_down(T value, unsigned delta) const {
    return shfl(value, delta < width - thread_rank() ? thread_rank() + delta : thread_rank());
  }
  template <class T>
  __device__ opdock_hip_compat::Value<T> shfl_xor(T value, unsigned bits) const {
    return shfl(value, thread_rank() ^ bits);
  }

  __device__ Votes ballot(int predicate) const {
    return (__ballot(predicate) & lanes_) >> first_lane();
  }
  template <class T>
  __device__ Votes match_any(T value) const {
    return opdock_hip_compat::matching_lanes(lanes_, value) >> first_lane();
  }
  template <class T>
  __device__ Votes match_all(T value, int& are_equal) const {
    are_equal = opdock_hip_compat::matching_lanes(lanes_, value) == lanes_;
    return are_equal ? lanes_ >> first_lane() : 0;
  }

 private:
  static __device__ unsigned first_lane() { return __lane_id() - thread_rank(); }
};

template <unsigned width, class Parent>
class thread_block_tile : public thread_block_tile<width, void> {
 public:
  explicit __device__ thread_block_tile(const Parent& parent)
      : thread_block_tile<width, void>(static_cast<const thread_group&>(parent)) {}
};

__device__ inline multi_grid_group this_multi_grid() { return {}; }
__device__ inline grid_group this_grid() { return {}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline thread_block_tile<1> this_thread() {
  return thread_block_tile<1>(thread_block());
}

__device__ inline coalesced_group coalesced_threads() {
  return {__ballot(1) & opdock_hip_compat::own_block(32), 0, 1};
}

template <unsigned width, class Parent>
__device__ thread_block_tile<width, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<width, Parent>(parent);
}

__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned width) {
  return {parent, width};
}

__device__ inline coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  const opdock_hip_compat::Lanes ayes = __ballot(predicate) & parent.lanes();
  const opdock_hip_compat::Lanes own = predicate ? ayes : parent.lanes() ^ ayes;
  if (own == parent.lanes()) return {own, 0, 1};
  return {own, predicate, 2};
}

/// The groups are numbered in the order of their lowest lanes.
template <class Label>
__device__ coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  using namespace opdock_hip_compat;
  const Lanes own = matching_lanes(parent.lanes(), label);
  const unsigned leader = lowest_lane(own);
  const Lanes leaders = __ballot(leader == __lane_id()) & parent.lanes();
  return {own, count_below(leaders, leader), static_cast<unsigned>(__builtin_popcountll(leaders))};
}

__device__ inline coalesced_group labeled_partition(const coalesced_group& parent, bool label) {
  return binary_partition(parent, label);
}

template <class Group>
__device__ void sync(const Group& group) {
  group.sync();
}

template <class Group>
__device__ void synchronize(const Group& group) {
  group.sync();
}

template <class Group>
__device__ auto thread_rank(const Group& group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}

template <class Group>
__device__ auto group_size(const Group& group) -> decltype(group.size()) {
  return group.size();
}

}  // namespace cooperative_groups
