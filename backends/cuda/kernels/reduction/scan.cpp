#include "kernels/reduction/scan.hpp"

#include <cmath>

#include "kernels/planning/lanes.hpp"
#include "kernels/scan.hpp"

namespace opdock::gpu::kernels {

std::unique_ptr<sdk::Prepared> cumsum(const sdk::CumsumArgs& args, sdk::Preparation& preparation) {
  const sdk::Axes axes = sdk::axes_of(args.x().shape(), {args.x(), args.out()});
  const sdk::Axis along = axes[args.axis()];
  ScanPlan plan{
      .length = along.extent, .is_exclusive = args.exclusive(), .dtype = args.x().dtype()};
  plan.to_next.advance(Offsets<2>(along.strides), args.reverse() ? -1 : 1);
  if (args.reverse()) plan.origin.advance(plan.to_next, 1 - plan.length);

  // A thread adds up both the totals before its chunk and the chunk, hence the square root.
  constexpr int64_t least_chunk = 32;
  const Device& device = device_of(args);
  const int64_t lanes = args.x().element_count() / plan.length;
  const int64_t threads = int64_t{device.multiprocessors} * device.max_threads_per_multiprocessor;
  plan.chunk_length = std::max({least_chunk, static_cast<int64_t>(std::sqrt(plan.length)),
                                sdk::ceil_div(plan.length, sdk::ceil_div(threads, lanes))});
  sdk::Axis chunks{sdk::ceil_div(plan.length, plan.chunk_length)};
  chunks.strides[ScanPlan::chunk] = 1;

  sdk::Axes across = Lanes(axes, ScanPlan::x, {args.axis()}).across;
  int64_t bytes = chunks.extent * ScanPlan::total_size;
  for (auto axis = across.rbegin(); axis != across.rend(); ++axis) {
    axis->strides[ScanPlan::totals] = bytes;
    bytes *= axis->extent;
  }
  if (chunks.extent > 1) preparation.request_workspace(bytes);
  across.insert(across.begin(), chunks);
  plan.chunks = Walk<ScanPlan::operands>(across);
  plan.grid = one_thread_each(plan.chunks.size());
  return planned(plan, cumsum_launcher(plan.dtype));
}

}  // namespace opdock::gpu::kernels
