#include "runtime/counters.hpp"

namespace opdock::gpu {

unsigned* CounterPool::take(cudaStream_t stream) {
  constexpr size_t bytes = Queue::counter_count * sizeof(unsigned);
  const std::lock_guard lock(mutex_);
  if (unused_.empty()) {
    constexpr size_t streams = 128;
    void* memory = nullptr;
    check(cudaMalloc(&memory, streams * bytes), "allocating the counters of streams");
    for (size_t i = 0; i < streams; ++i)
      unused_.push_back(static_cast<unsigned*>(memory) + i * Queue::counter_count);
  }
  unsigned* const counters = unused_.back();
  check(cudaMemsetAsync(counters, 0, bytes, stream), "clearing a stream's counters");
  unused_.pop_back();
  return counters;
}

void CounterPool::give_back(unsigned* counters) {
  const std::lock_guard lock(mutex_);
  unused_.push_back(counters);
}

}  // namespace opdock::gpu
