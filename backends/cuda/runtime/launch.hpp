// What a kernel's host code needs in order to launch: its device, its stream, and the checks.
// The plugin's table selects the device around every `prepare`, `run`, `pack` and `release`.
//
// Note [Capture]
// `run` may be recorded into a graph and replayed without the host. So it only queues work on
// `stream_of(call)`: it never waits, allocates, or copies from host memory. Launch arguments are
// copied, and may live on the stack. A kernel with a dynamic output is never recorded, and may
// wait.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <opdock/sdk/invocation.hpp>

namespace opdock::gpu {

/// Throws "what: the runtime's words", and clears the runtime's last error.
[[noreturn]] void throw_runtime_error(cudaError_t error, const char* what);

inline void check(cudaError_t error, const char* what) {
  if (error != cudaSuccess) throw_runtime_error(error, what);
}

/// Call it after each launch.
inline void check_launch() { check(cudaGetLastError(), "launching the kernel"); }

/// What an od_device_handle points to. It lives as long as the process.
struct Device {
  int ordinal;
  int warp_width;
  int multiprocessors;
  int max_threads_per_block;
  int max_threads_per_multiprocessor;
  /// Its options, which are fixed before the first kernel is prepared.
  bool allows_tf32 = false;
  bool autotunes = true;
};

/// Where kernels record a fault: host memory that the device can reach. Pass its address to the
/// kernel. It is slow to touch, which only a fault does.
struct ErrorWord {
  int64_t index;
  int64_t extent;
  uint32_t is_set;

#if defined(__CUDACC__) || defined(__HIPCC__) || defined(__GPUSIM__)
  /// Threads that race here are of one kernel, so whichever wins names a true fault.
  __device__ void record_bad_index(int64_t bad_index, int64_t axis_extent) volatile {
    if (is_set != 0) return;
    index = bad_index;
    extent = axis_extent;
    __threadfence_system();
    is_set = 1;
  }
#endif
};

/// What an od_stream_handle points to.
struct Queue {
  static constexpr int counter_count = 512;

  cudaStream_t stream;
  ErrorWord* error_word;  ///< As the device addresses it.
  /// Device memory in which the blocks of a kernel count their arrivals. They are 0 between
  /// kernels, which a workspace is not, so no launch is spent on clearing them.
  unsigned* counters;
};

/// In `prepare` too.
inline const Device& device_of(const sdk::Invocation& call) {
  return *static_cast<const Device*>(call.raw()->device);
}

inline cudaStream_t stream_of(const sdk::Invocation& call) {
  return static_cast<const Queue*>(call.raw()->stream)->stream;
}

inline ErrorWord* error_word_of(const sdk::Invocation& call) {
  return static_cast<const Queue*>(call.raw()->stream)->error_word;
}

inline unsigned* counters_of(const sdk::Invocation& call) {
  return static_cast<const Queue*>(call.raw()->stream)->counters;
}

}  // namespace opdock::gpu
