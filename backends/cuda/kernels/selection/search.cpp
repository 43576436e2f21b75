#include "kernels/selection/search.hpp"

#include "kernels/boxes.hpp"
#include "kernels/search.hpp"

namespace opdock::gpu {
namespace {

/// For a call that can find nothing, whatever its data.
class EmptyResult final : public sdk::Prepared {
 public:
  EmptyResult(int64_t rows, int64_t columns) : rows_(rows), columns_(columns) {}

  void run(const sdk::Invocation& call) const override {
    call.allocate_output(0, {rows_, columns_});
  }

 private:
  int64_t rows_;
  int64_t columns_;
};

class Suppression final : public sdk::Prepared {
 public:
  Suppression(const sdk::NonMaxSuppressionArgs& args, sdk::Preparation& preparation)
      : ranking_(ranking_of(args.scores())) {
    const sdk::Operand boxes = args.boxes();
    const sdk::Operand scores = args.scores();
    const auto strides = [&](int64_t of_boxes, int64_t axis) {
      return sdk::Offsets{of_boxes, sdk::byte_stride(scores, axis)};
    };
    plan_.lanes = Walk<2>(sdk::Axes{{scores.extent(0), strides(sdk::byte_stride(boxes, 0), 0)},
                                    {scores.extent(1), strides(0, 1)}});
    plan_.to_next_box = Offsets<2>(strides(sdk::byte_stride(boxes, 1), 2));
    plan_.to_next_coordinate = sdk::byte_stride(boxes, 2);
    plan_.classes = scores.extent(1);
    plan_.box_count = scores.extent(2);
    plan_.limit = std::min(args.limit(), plan_.box_count);
    plan_.max_overlap = static_cast<float>(args.max_overlap());
    const int64_t lanes = plan_.lanes.size();
    plan_.grid = {one_block_each(lanes).blocks, one_thread_each(plan_.box_count).threads};

    uint64_t bytes = 0;
    const auto reserve = [&](uint64_t more) {
      constexpr uint64_t alignment = alignof(SuppressionPlan::Box);
      return std::exchange(bytes, bytes + (more + alignment - 1) / alignment * alignment);
    };
    reserve(ranking_.workspace_bytes());
    plan_.order_offset = reserve(scores.element_count() * sizeof(int64_t));
    plan_.kept_offset = reserve(lanes * plan_.limit * sizeof(SuppressionPlan::Box));
    plan_.counts_offset = reserve((lanes + 1) * sizeof(int64_t));
    preparation.request_workspace(bytes);
  }

  void run(const sdk::Invocation& call) const override {
    launch_suppression(plan_, ranking_, call);
  }

 private:
  static SortPlan ranking_of(sdk::Operand scores) {
    sdk::Axes axes = sdk::axes_of(scores.shape(), {scores});
    const std::vector<int64_t> dense = row_major_strides(scores.shape());
    for (size_t axis = 0; axis < axes.size(); ++axis)
      axes[axis].strides[SortLanes::indices] = dense[axis] * int64_t{sizeof(int64_t)};
    return {axes, 2, scores.extent(2), scores.dtype(), /*is_descending=*/true};
  }

  SortPlan ranking_;
  SuppressionPlan plan_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> nonzero(const sdk::NonzeroArgs& args,
                                       sdk::Preparation& preparation) {
  const sdk::Operand x = args.x();
  const int64_t count = x.element_count();
  if (count == 0) return std::make_unique<EmptyResult>(x.rank(), 0);
  if (x.rank() > max_axes) sdk::decline("it walks at most " + std::to_string(max_axes) + " axes");
  NonzeroPlan plan;
  plan.elements = Walk<1>(sdk::axes_of(x.shape(), {x}));
  plan.rank = static_cast<int>(x.rank());
  for (int axis = 0; axis < plan.rank; ++axis) plan.extents[axis] = {x.extent(axis), count};
  plan.chunks = sdk::ceil_div(count, NonzeroPlan::chunk);
  plan.grid = {one_block_each(plan.chunks).blocks,
               scanning_threads(sdk::ceil_div(count, NonzeroPlan::elements_per_thread))};
  preparation.request_workspace((plan.chunks + 1) * sizeof(int64_t));
  return planned(plan, launch_nonzero);
}

std::unique_ptr<sdk::Prepared> non_max_suppression(const sdk::NonMaxSuppressionArgs& args,
                                                   sdk::Preparation& preparation) {
  if (args.scores().element_count() == 0 || args.limit() <= 0)
    return std::make_unique<EmptyResult>(0, 3);
  return std::make_unique<Suppression>(args, preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
