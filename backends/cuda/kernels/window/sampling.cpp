#include "kernels/window/sampling.hpp"

#include <cmath>

#include "kernels/boxes.hpp"
#include "kernels/resampling.hpp"

namespace opdock::gpu::kernels {

std::unique_ptr<sdk::Prepared> resize(const sdk::ResizeArgs& args, sdk::Preparation& preparation) {
  const sdk::Operand x = args.x();
  const sdk::Operand out = args.out();
  const int64_t step = args.positions()[1];
  const int64_t divisor = args.positions()[2];
  const bool is_nearest = args.filter() == ResizeFilter::nearest;
  const int64_t first = args.positions()[0] + (is_nearest ? divisor / 2 : 0);
  const int64_t last = first + (args.size() - 1) * step;
  const int64_t lowest = std::min(first, last);

  ResizePlan plan;
  plan.first_whole = lowest / divisor - (lowest % divisor < 0 ? 1 : 0);
  plan.origin = first - plan.first_whole * divisor;
  plan.divisor = {divisor, std::abs(last - first) + divisor};
  plan.inverse_divisor = 1 / static_cast<double>(divisor);
  plan.last = x.extent(args.axis()) - 1;
  plan.stride = sdk::byte_stride(x, args.axis());
  plan.stretch = args.stretch();
  plan.inverse_stretch = 1 / args.stretch();
  plan.reach = static_cast<int64_t>(
      std::ceil((args.filter() == ResizeFilter::cubic ? 2 : 1) * args.stretch()));
  plan.cubic_a = args.cubic_a();
  plan.filter = args.filter();
  plan.excludes_outside = args.exclude_outside();

  sdk::Axes axes = sdk::axes_of(out.shape(), {out, x});
  if (preparation.outputs_are_free())
    sdk::choose_output_strides(preparation, out, sdk::strides_like(out.shape(), x), axes);
  axes[args.axis()].strides[ResizePlan::x] = 0;
  axes[args.axis()].strides[ResizePlan::numerator] = step;
  sdk::sort_by_stride(axes, ResizePlan::out);
  const Resizer compiled = resizer(x.dtype());
  const sdk::Axis row = sdk::LoopNest(axes).take_innermost();
  const bool has_packs = row.strides[ResizePlan::numerator] == 0;
  plan.packs = {axes, has_packs ? compiled.width : 1};
  plan.grid = one_thread_each(plan.packs.size());
  return planned(plan, has_packs ? compiled.in_packs : compiled.one_by_one);
}

std::unique_ptr<sdk::Prepared> roi_align(const sdk::RoiAlignArgs& args,
                                         sdk::Preparation& /*preparation*/) {
  using Plan = RoiAlignPlan;
  const sdk::Operand x = args.x();
  sdk::Axes axes = sdk::axes_of(args.out().shape(), {args.out()});
  axes[0].strides[Plan::box] = 1;
  axes[1].strides[Plan::x] = sdk::byte_stride(x, 1);
  axes[2].strides[Plan::row] = 1;
  axes[3].strides[Plan::column] = 1;
  // Each output takes many samples, so it is the reads that should coalesce.
  if (x.stride(1) < x.stride(3)) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());

  Plan plan;
  plan.outputs = decltype(plan.outputs)(axes);
  for (int side = 0; side < 2; ++side)
    plan.sides[side] = {x.extent(2 + side), sdk::byte_stride(x, 2 + side), args.bins()[side]};
  plan.images = x.extent(0);
  plan.image_stride = sdk::byte_stride(x, 0);
  plan.box_stride = sdk::byte_stride(args.boxes(), 0);
  plan.coordinate_stride = sdk::byte_stride(args.boxes(), 1);
  plan.index_stride = sdk::byte_stride(args.images(), 0);
  plan.scale = args.scale();
  plan.samples = static_cast<int>(args.samples());
  plan.takes_largest = args.pooling() == RoiAlignPooling::max;
  plan.has_half_pixel = args.half_pixel();
  plan.dtype = x.dtype();
  plan.grid = one_thread_each(plan.outputs.size());
  return planned(plan, launch_roi_align);
}

}  // namespace opdock::gpu::kernels
