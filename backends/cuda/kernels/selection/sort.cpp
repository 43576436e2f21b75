#include "kernels/selection/sort.hpp"

#include "kernels/order.hpp"

namespace opdock::gpu {
namespace {

SortPass pass_over(int64_t count, int64_t span, int64_t k) {
  SortPass pass{.count = count, .span = span, .spans = sdk::ceil_div(count, span)};
  pass.kept = std::min(span, k);
  const int64_t whole_spans = pass.spans - 1;
  pass.count_after = whole_spans * pass.kept + std::min(count - whole_spans * span, pass.kept);
  return pass;
}

SortPass tile_pass(int64_t lanes, int64_t count, int64_t k) {
  // Short lanes share a tile, but only a small one, so that there are blocks to fill the device.
  constexpr int64_t shared_tile = 512;
  const auto rounded = [](int64_t items, int64_t most) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(items, most))));
  };
  SortPass pass = pass_over(count, rounded(count, SortPass::largest_tile), k);
  const int64_t items = lanes * pass.spans * pass.span;
  pass.tile = static_cast<int>(std::max(pass.span, rounded(items, shared_tile)));
  pass.span_bits = std::countr_zero(static_cast<uint64_t>(pass.span));
  pass.grid = one_block_each(sdk::ceil_div(items, pass.tile));
  pass.grid.threads = std::clamp(pass.tile / 2, 1, SortPass::most_threads);
  return pass;
}

struct Sorting final : sdk::Prepared {
  explicit Sorting(SortPlan its_plan) : plan(std::move(its_plan)) {}

  void run(const sdk::Invocation& call) const override {
    launch_sort(
        plan,
        {call.operand(0).data(), call.output(0).data(), call.output(1).data(), call.workspace()},
        stream_of(call));
  }

  SortPlan plan;
};

std::unique_ptr<sdk::Prepared> prepare_sort(const sdk::Invocation& call, int64_t axis,
                                            bool is_descending, sdk::Preparation& preparation) {
  const sdk::Operand x = call.operand(0);
  auto sorting = std::make_unique<Sorting>(
      SortPlan(sdk::axes_of(x.shape(), {x, call.output(0), call.output(1)}), axis,
               call.output().extent(axis), x.dtype(), is_descending));
  preparation.request_workspace(sorting->plan.workspace_bytes());
  return sorting;
}

}  // namespace

SortPlan::SortPlan(sdk::Axes axes, int64_t axis, int64_t k, DType dtype, bool is_descending) {
  const sdk::Axis along = axes[axis];
  if (along.extent > INT32_MAX) sdk::decline("a lane has 2^31 elements or more");
  axes.erase(axes.begin() + axis);
  sdk::sort_by_stride(axes, SortLanes::x);
  lanes = {Walk<SortLanes::operands>(axes), Offsets<SortLanes::operands>(along.strides), dtype,
           is_descending};

  const int64_t lane_count = lanes.lanes.size();
  passes.push_back(tile_pass(lane_count, along.extent, k));
  buffer_bytes = lane_count * passes[0].count_after * item_bytes();
  while (passes.back().spans > 1) {
    const SortPass last = passes.back();
    if (k <= SortPass::largest_tile / 4) {
      passes.push_back(tile_pass(lane_count, last.count_after, k));
    } else {
      passes.push_back(pass_over(last.count_after, 2 * last.kept, k));
      passes.back().grid = one_thread_each(lane_count * last.count_after);
    }
  }
}

namespace kernels {

std::unique_ptr<sdk::Prepared> sort(const sdk::SortArgs& args, sdk::Preparation& preparation) {
  return prepare_sort(args, args.axis(), args.descending(), preparation);
}

std::unique_ptr<sdk::Prepared> top_k(const sdk::TopKArgs& args, sdk::Preparation& preparation) {
  return prepare_sort(args, args.axis(), args.largest(), preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
