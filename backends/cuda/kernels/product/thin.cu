// Products with few rows or columns, straight from memory. See Note [Teams] and Note [Split-K].
#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/product/operands.cuh"
#include "kernels/product/split_sums.cuh"

namespace opdock::gpu {
namespace {

template <class T>
struct Factors {
  T a;
  T b;
};

template <class T>
__global__ void __launch_bounds__(large_block_threads)
    multiply_thin(const ThinProductPlan plan, const ProductOperands operands,
                  const SplitSums splits) {
  using Layout = sdk::ProductLayout;
  using Number = Computed<T>;
  const Team<large_block_threads> team(plan.teams);
  team.for_each_unit([&](int64_t unit, bool is_idle) {
    const Offsets<4> start = plan.outputs.at(unit);
    const auto load = [&](int64_t term) {
      Offsets<4> at = start;
      at.advance(plan.term_strides, term);
      return Factors<T>{fetch<T>(operands.a + at[Layout::a]), fetch<T>(operands.b + at[Layout::b])};
    };
    Sum<Number> sum;
    const auto add = [&](const Factors<T>& factors) {
      sum.add(convert<Number>(factors.a) * convert<Number>(factors.b));
    };
    team.for_each_step<short_share>(is_idle ? 0 : plan.terms, load, add, [&] { sum.settle(); });
    Number total[] = {team.combine(sum.value(), [](Number a, Number b) { return a + b; })};
    const bool writes = !is_idle && team.member() == 0;
    if (splits.merge(total, unit, plan.outputs.size(), !writes) && writes)
      operands.finish<T>(total[0], start, plan.epilogue);
  });
}

template <class T>
void launch(const ThinProductPlan& plan, const sdk::Invocation& call) {
  multiply_thin<T><<<plan.teams.blocks(), plan.teams.grid.threads, 0, stream_of(call)>>>(
      plan, ProductOperands(call, plan.epilogue), SplitSums(call, plan.teams.splits));
  check_launch();
}

}  // namespace

Launcher<ThinProductPlan> thin_product_launcher(DType dtype) {
  return product_launcher<ThinProductPlan>(dtype, []<class T>(T /*type*/) { return &launch<T>; });
}

}  // namespace opdock::gpu
