#include "kernels/movement/scatter.hpp"

#include "kernels/movement/movement.hpp"
#include "kernels/scatter.hpp"

namespace opdock::gpu {
namespace {

/// `index_lanes` are those of the `lanes` that do not repeat another's indices.
ScatterPlan::Method scatter_method(const ScatterPlan& plan, int64_t lanes, int64_t index_lanes,
                                   const Device& device) {
  using Method = ScatterPlan::Method;
  // A few turns cost less in a row than more threads or launches would.
  constexpr int64_t few_turns = 32;
  // A few batches cost less than the launches of a sort.
  constexpr int64_t few_batches = 16;
  // With so many lanes for each sorted one, the sort is a small part of the work.
  constexpr int64_t many_sharers = 8;

  const int64_t capacity = resident_threads(device);
  if (plan.turns <= few_turns || lanes >= capacity) return Method::in_order;
  if (plan.reduction == ScatterReduction::replace && plan.turns <= UINT32_MAX) {
    return Method::last_writer;
  }
  const bool sort_pays =
      lanes >= many_sharers * index_lanes ||
      (lanes < device.multiprocessors && plan.turns > few_batches * block_threads);
  return sort_pays && std::max(plan.turns, plan.extent) <= INT32_MAX ? Method::sorted
                                                                     : Method::batched;
}

class CopyThenScatter final : public sdk::Prepared {
 public:
  CopyThenScatter(const sdk::ScatterArgs& args, sdk::Preparation& preparation)
      : copy_(prepare_copy(args)) {
    sdk::Axes lanes =
        sdk::axes_of(args.indices().shape(), {args.out(), args.indices(), args.updates()});
    sdk::Axis along = lanes[args.axis()];
    along.strides[Plan::out] = 0;
    along.strides[Plan::turn] = 1;
    lanes.erase(lanes.begin() + args.axis());
    sdk::sort_by_stride(lanes, Plan::out);
    int64_t lane_count = 1;
    int64_t index_lanes = 1;
    for (const sdk::Axis& axis : lanes) {
      lane_count *= axis.extent;
      if (axis.strides[Plan::indices] != 0) index_lanes *= axis.extent;
    }

    plan_.reduction = args.reduction();
    plan_.dtype = args.out().dtype();
    plan_.extent = args.out().extent(args.axis());
    plan_.turns = along.extent;
    plan_.to_next_target.of[Plan::out] = sdk::byte_stride(args.out(), args.axis());
    plan_.method = scatter_method(plan_, lane_count, index_lanes, device_of(args));
    const uint64_t bytes =
        plan_.method == Plan::Method::sorted ? plan_sort(lanes, along) : plan_lanes(lanes);
    if (bytes != 0) preparation.request_workspace(bytes);

    plan_.to_next_turn = Offsets<Plan::operands>(along.strides);
    lanes.insert(lanes.begin(), along);
    sdk::sort_by_stride(lanes, index_lanes < lane_count ? Plan::updates : Plan::indices);
    plan_.each_update = Walk<Plan::operands>(lanes);
  }

  void run(const sdk::Invocation& call) const override {
    if (call.output().data() != call.operand(0).data()) copy_->run(call);
    launch_scatter(plan_, sort_, call);
  }

 private:
  using Plan = ScatterPlan;

  /// Gives each target a slot. Returns the bytes of the workspace.
  uint64_t plan_lanes(sdk::Axes& lanes) {
    int64_t bytes = Plan::slot_size;
    for (auto axis = lanes.rbegin(); axis != lanes.rend(); ++axis) {
      axis->strides[Plan::slot] = bytes;
      bytes *= axis->extent;
    }
    plan_.to_next_target.of[Plan::slot] = bytes;
    plan_.each_source = Walk<Plan::operands>(lanes);
    plan_.widens = is_half(plan_.dtype) && (plan_.reduction == ScatterReduction::add ||
                                            plan_.reduction == ScatterReduction::mul);
    return plan_.widens || plan_.method == Plan::Method::last_writer ? bytes * plan_.extent : 0;
  }

  /// Gives each index a slot, in dense rows. Returns the bytes of the workspace.
  uint64_t plan_sort(sdk::Axes& lanes, sdk::Axis& along) {
    along.strides[Plan::slot] = Plan::slot_size;
    sdk::Axes sources{along};
    int64_t bytes = plan_.turns * Plan::slot_size;
    for (auto axis = lanes.rbegin(); axis != lanes.rend(); ++axis) {
      if (axis->strides[Plan::indices] == 0) continue;
      axis->strides[Plan::slot] = bytes;
      bytes *= axis->extent;
      sources.insert(sources.begin(), *axis);
    }
    plan_.each_source = Walk<Plan::operands>(sources);

    const int64_t row = plan_.turns * Plan::slot_size;
    const sdk::Axes rows{{bytes / row, {row, row, 2 * row}},
                         {plan_.turns, {Plan::slot_size, Plan::slot_size, 2 * Plan::slot_size}}};
    sort_.emplace(rows, 1, plan_.turns, DType::i32, /*is_descending=*/false);
    return sort_->workspace_bytes() + 4 * bytes;
  }

  std::unique_ptr<sdk::Prepared> copy_;
  Plan plan_;
  std::optional<SortPlan> sort_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> scatter(const sdk::ScatterArgs& args,
                                       sdk::Preparation& preparation) {
  if (args.indices().element_count() == 0) return prepare_copy(args);
  auto prepared = std::make_unique<CopyThenScatter>(args, preparation);
  preparation.allow_update_in_place();
  return prepared;
}

}  // namespace kernels
}  // namespace opdock::gpu
