// Device memory for the trials of a library. They run on cudaStreamPerThread, while preparing.
#pragma once

#include <algorithm>
#include <memory>

#include "runtime/errors.hpp"

namespace opdock::gpu {

using Scratch = std::unique_ptr<std::byte, void (*)(std::byte*)>;

inline Scratch filled_scratch(uint64_t bytes, int byte) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<uint64_t>(bytes, 1)), "allocating for a trial");
  Scratch scratch(static_cast<std::byte*>(memory),
                  [](std::byte* block) { check_quietly(cudaFree(block), "freeing memory"); });
  check(cudaMemsetAsync(memory, byte, bytes, cudaStreamPerThread), "filling memory for a trial");
  return scratch;
}

/// Waits for the trial.
inline void read_scratch(void* target, const std::byte* source, uint64_t bytes) {
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, cudaStreamPerThread),
        "reading a trial's result");
  check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for a trial");
}

}  // namespace opdock::gpu
