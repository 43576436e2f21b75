// As much of HIP as the compatibility header's warp functions, groups and atomics are built on, so
// that they run on the CPU. Each lane of one warp is a thread.
#pragma once

#include <hip/hip_version.h>

#include <barrier>
#include <cstdlib>
#include <thread>
#include <vector>

#define __device__
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define __hip_atomic_load(address, order, scope) __atomic_load_n(address, order)
#define __hip_atomic_compare_exchange_strong(address, seen, wanted, success, failure, scope) \
  (std::this_thread::yield(),                                                                \
   __atomic_compare_exchange_n(address, seen, wanted, false, success, failure))
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_wave_barrier()

struct dim3 {
  dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
  unsigned x, y, z;
};

inline int warpSize;
inline dim3 gridDim, blockDim, blockIdx;
inline thread_local dim3 threadIdx;

// The tests reach none of these.
void __syncthreads(), __ockl_grid_sync(), __ockl_multi_grid_sync();
unsigned __ockl_grid_is_valid(), __ockl_multi_grid_is_valid(), __ockl_multi_grid_size(),
    __ockl_multi_grid_thread_rank(), __ockl_multi_grid_num_grids(), __ockl_multi_grid_grid_rank();
int __shfl(int, int, int), __shfl_up(int, unsigned, int), __shfl_down(int, unsigned, int),
    __shfl_xor(int, int, int);

namespace mock {

struct Lane {
  int word;
  bool is_active;
};

inline Lane lanes[64];
inline std::barrier<>* step;
inline thread_local unsigned lane;

/// Every lane that has not returned offers a word, and then all of them read.
template <class Read>
auto exchange(int word, Read read) {
  lanes[lane].word = word;
  step->arrive_and_wait();
  const auto result = read();
  step->arrive_and_wait();
  return result;
}

/// Runs the second warp of a block of 8 by 16 threads.
template <class Kernel>
void run_warp(Kernel kernel) {
  std::barrier<> barrier(warpSize);
  step = &barrier;
  blockDim = {8, 16};
  for (int i = 0; i < warpSize; ++i) lanes[i].is_active = true;
  std::vector<std::jthread> threads;
  for (int i = 0; i < warpSize; ++i) {
    threads.emplace_back([&, i] {
      lane = i;
      threadIdx = dim3((warpSize + i) % 8, (warpSize + i) / 8, 0);
      kernel(lane);
      lanes[i].is_active = false;
      barrier.arrive_and_drop();
    });
  }
}

}  // namespace mock

inline unsigned __lane_id() { return mock::lane; }

inline int __shfl(int word, int from) {
  return mock::exchange(word, [=] {
    if (from < 0 || from >= warpSize || !mock::lanes[from].is_active) std::abort();
    return mock::lanes[from].word;
  });
}

inline unsigned long long __ballot(int predicate) {
  return mock::exchange(predicate, [] {
    unsigned long long votes = 0;
    for (int i = 0; i < warpSize; ++i)
      votes |= (mock::lanes[i].is_active && mock::lanes[i].word != 0 ? 1ULL : 0) << i;
    return votes;
  });
}
