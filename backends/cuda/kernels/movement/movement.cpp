#include "kernels/movement/movement.hpp"

#include <opdock/sdk/gather_axes.hpp>

#include "kernels/movement.hpp"
#include "kernels/movement/words.hpp"

namespace opdock::gpu {
namespace {

/// Null unless x and the output are dense along different axes, both long enough to fill a tile
/// in good part.
std::unique_ptr<sdk::Prepared> prepare_transpose(const sdk::Invocation& call) {
  using Plan = TransposePlan;
  constexpr int64_t least_extent = 16;
  sdk::Axes axes = sdk::axes_of(call.output().shape(), {call.output(), call.operand(0)});
  sdk::sort_by_stride(axes, Plan::out);
  sdk::LoopNest by_output(axes);
  const sdk::Axis columns = by_output.take_innermost();
  axes = by_output.axes();
  sdk::sort_by_stride(axes, Plan::x);
  sdk::LoopNest planes(axes);
  const sdk::Axis rows = planes.take_innermost();
  if (std::min(rows.extent, columns.extent) < least_extent || rows.strides[Plan::x] == 0 ||
      rows.strides[Plan::x] >= columns.strides[Plan::x]) {
    return nullptr;
  }

  const size_t element_size = size_of(call.output().dtype());
  const int edge = Plan::tile_edge(element_size);
  Plan plan;
  plan.tiles = tile_walk(planes.size(), rows.extent, columns.extent, edge);
  plan.planes = Walk<2>(planes);
  plan.rows = rows.extent;
  plan.columns = columns.extent;
  plan.row_strides = Offsets<2>(rows.strides);
  plan.column_strides = Offsets<2>(columns.strides);
  plan.grid = one_block_each(plan.tiles.size());
  return planned(plan, transpose_launcher(element_size));
}

/// `axes` are the output's.
std::unique_ptr<sdk::Prepared> prepare_gather(sdk::Axes axes, sdk::Operand out, sdk::Operand x,
                                              int64_t indexed_axis) {
  GatherPlan plan;
  plan.extent = x.extent(indexed_axis);
  plan.stride = sdk::byte_stride(x, indexed_axis);
  const int64_t word = merge_into_words(axes, out, x, plan.stride);
  plan.words = Walk<3>(axes);
  plan.grid = one_thread_each(plan.words.size());
  return planned(plan, gather_launcher(word));
}

}  // namespace

std::unique_ptr<sdk::Prepared> prepare_copy(const sdk::Invocation& call) {
  if (auto transpose = prepare_transpose(call)) return transpose;
  return prepare_map(copy_mapper(size_of(call.output().dtype())), call);
}

namespace kernels {

std::unique_ptr<sdk::Prepared> copy(const sdk::CopyArgs& args, sdk::Preparation& /*preparation*/) {
  return prepare_copy(args);
}

std::unique_ptr<sdk::Prepared> cast(const sdk::CastArgs& args, sdk::Preparation& /*preparation*/) {
  if (args.x().dtype() == args.out().dtype()) return prepare_copy(args);
  return prepare_map(cast_mapper(args.x().dtype(), args.out().dtype()), args);
}

std::unique_ptr<sdk::Prepared> iota(const sdk::IotaArgs& args, sdk::Preparation& /*preparation*/) {
  return planned(IotaPlan{args.count(), sdk::byte_stride(args.out(), 0), args.out().dtype(),
                          one_thread_each(args.count())},
                 launch_iota);
}

std::unique_ptr<sdk::Prepared> gather(const sdk::GatherArgs& args,
                                      sdk::Preparation& /*preparation*/) {
  return prepare_gather(sdk::gather_axes(args.out(), args.x(), args.indices(), args.axis()),
                        args.out(), args.x(), args.axis());
}

std::unique_ptr<sdk::Prepared> take(const sdk::TakeArgs& args, sdk::Preparation& /*preparation*/) {
  return prepare_gather(sdk::take_axes(args.out(), args.x(), args.indices(), args.axis()),
                        args.out(), args.x(), args.axis());
}

}  // namespace kernels
}  // namespace opdock::gpu
