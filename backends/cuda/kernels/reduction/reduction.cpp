#include "kernels/reduction/reduction.hpp"

#include "kernels/planning/lanes.hpp"
#include "kernels/reduction.hpp"

namespace opdock::gpu {
namespace {

/// `plan` comes with the operator's own settings.
std::unique_ptr<sdk::Prepared> prepare_reduction(Reducer (*find)(DType, bool), Ints axes,
                                                 const sdk::Invocation& call,
                                                 sdk::Preparation& preparation,
                                                 ReductionPlan plan = {}) {
  const sdk::Operand x = call.operand(0);
  const Lanes lanes(sdk::axes_of(x.shape(), {x, call.output()}), ReductionPlan::x, axes);
  const Reducer reducer = find(x.dtype(), lanes.are_adjacent);
  plan.dtype = x.dtype();
  plan.outputs = {lanes.across, reducer.output_width};
  plan.terms = {lanes.along, reducer.term_width};
  const int64_t units = plan.outputs.size();
  plan.teams = Teams({.units = units,
                      .steps = plan.terms.size(),
                      .units_are_adjacent = lanes.are_adjacent,
                      .may_split = true},
                     device_of(call));
  if (plan.teams.splits > 1) {
    plan.finishers = Teams({.units = units, .steps = plan.teams.splits}, device_of(call));
    preparation.request_workspace(units * plan.teams.splits * reducer.state_bytes);
  }
  return planned(plan, reducer.launch);
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> sum(const sdk::SumArgs& args, sdk::Preparation& preparation) {
  return prepare_reduction(sum_reducer, args.axes(), args, preparation);
}

std::unique_ptr<sdk::Prepared> mean(const sdk::MeanArgs& args, sdk::Preparation& preparation) {
  const int64_t terms = args.x().element_count() / args.out().element_count();
  return prepare_reduction(sum_reducer, args.axes(), args, preparation,
                           {.divisor = static_cast<double>(terms)});
}

std::unique_ptr<sdk::Prepared> max(const sdk::MaxArgs& args, sdk::Preparation& preparation) {
  return prepare_reduction(extreme_reducer, args.axes(), args, preparation);
}

std::unique_ptr<sdk::Prepared> min(const sdk::MinArgs& args, sdk::Preparation& preparation) {
  return prepare_reduction(extreme_reducer, args.axes(), args, preparation, {.is_mirrored = true});
}

std::unique_ptr<sdk::Prepared> argmax(const sdk::ArgmaxArgs& args, sdk::Preparation& preparation) {
  return prepare_reduction(argmax_reducer, {args.axis()}, args, preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
