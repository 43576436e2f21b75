#include <cuda_pipeline_primitives.h>
#include <fmt/format.h>

#include <cstring>
#include <gpusim/shared.hpp>
#include <vector>

#include "device/block.hpp"
#include "device/fault.hpp"

namespace gpusim {
namespace {

struct AsyncCopy {
  void* target;
  const void* source;
  size_t bytes;
  size_t batch;
};

struct Pipeline {
  uint64_t block_serial = 0;
  size_t batches = 0;
  std::vector<AsyncCopy> pending;
};

/// Of the running thread. What a thread of an earlier block left is forgotten.
Pipeline& own_pipeline() {
  // Never destroyed: work may still be run while the process exits.
  static auto* const pipelines = new std::array<Pipeline, max_block_threads>;
  Pipeline& own = (*pipelines)[block.warp->threads - block.threads.data() + block.lane];
  if (own.block_serial != block_serial) own.pending.clear();
  own.block_serial = block_serial;
  return own;
}

}  // namespace
}  // namespace gpusim

void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || bits % bytes != 0) {
    gpusim::record_fault(
        cudaErrorMisalignedAddress,
        fmt::format("an asynchronous copy of {} bytes from {} to {}; it takes 4, 8 "
                    "or 16, at addresses that are multiples of that",
                    bytes, global, shared));
    gpusim::abandon_grid();
  }
  std::memset(shared, 0xff, bytes);
  gpusim::Pipeline& own = gpusim::own_pipeline();
  own.pending.push_back({shared, global, bytes, own.batches});
}

void __pipeline_commit() { ++gpusim::own_pipeline().batches; }

void __pipeline_wait_prior(size_t prior) {
  gpusim::Pipeline& own = gpusim::own_pipeline();
  std::erase_if(own.pending, [&](const gpusim::AsyncCopy& copy) {
    const bool is_due = copy.batch + prior < own.batches;
    if (is_due) std::memcpy(copy.target, copy.source, copy.bytes);
    return is_due;
  });
}
