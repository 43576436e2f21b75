#include "kernels/device/threads.cuh"
#include "libraries/nan_rows.hpp"

namespace opdock::gpu {
namespace {

__global__ void __launch_bounds__(block_threads)
    mark_nan_rows(const NanRows rows, const void* query, void* out) {
  for_each_item(rows.items(), [&](int64_t item) { rows.mark(item, query, out); });
}

}  // namespace

void NanRows::launch(const void* query, void* out, cudaStream_t stream) const {
  const Grid grid = one_thread_each(items());
  mark_nan_rows<<<grid.blocks, grid.threads, 0, stream>>>(*this, query, out);
  check_launch();
}

}  // namespace opdock::gpu
