// The memory behind Queue::counters. Freeing device memory waits for the whole device, so a card
// keeps what its streams give back. Callers have selected the device.
#pragma once

#include <mutex>
#include <vector>

#include "runtime/launch.hpp"

namespace opdock::gpu {

class CounterPool {
 public:
  /// They are 0 for what is queued on `stream` from now on.
  unsigned* take(cudaStream_t stream);
  void give_back(unsigned* counters);

 private:
  std::mutex mutex_;
  std::vector<unsigned*> unused_;
};

}  // namespace opdock::gpu
