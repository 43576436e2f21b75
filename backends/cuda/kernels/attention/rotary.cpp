#include "kernels/attention/rotary.hpp"

#include "kernels/attention.hpp"

namespace opdock::gpu::kernels {

std::unique_ptr<sdk::Prepared> rotary(const sdk::RotaryArgs& args, sdk::Preparation& preparation) {
  using Plan = RotaryPlan;
  const sdk::Operand x = args.x();
  sdk::Axes axes = sdk::axes_of(x.shape(), {args.out(), x, args.cosines(), args.sines()});
  // Attention passes the memory order of its queries on to its result.
  if (preparation.outputs_are_free())
    sdk::choose_output_strides(preparation, args.out(), sdk::strides_like(x.shape(), x), axes);
  const sdk::Axis last = axes.back();
  const int64_t count = args.cosines().extent(-1);

  Plan plan;
  plan.dtype = x.dtype();
  plan.to_second.advance(Offsets<2>(last.strides), args.interleaved() ? 1 : count);
  plan.to_rest.advance(Offsets<2>(last.strides), 2 * count);
  axes.back().extent = last.extent - 2 * count;
  const bool has_rest = axes.back().extent > 0;
  if (has_rest) plan.rest = {axes, Plan::width};

  axes.back().extent = count;
  if (args.interleaved()) {
    for (const int operand : {Plan::out, Plan::x}) axes.back().strides[operand] *= 2;
  }
  plan.pairs = {axes, Plan::width};
  plan.items = plan.pairs.size() + (has_rest ? plan.rest.size() : 0);
  plan.grid = one_thread_each(plan.items);
  return planned(plan, launch_rotary);
}

}  // namespace opdock::gpu::kernels
