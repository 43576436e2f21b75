#include "kernels/quantized/integer_product.hpp"

#include "kernels/integer_products.hpp"

namespace opdock::gpu {
namespace {

/// An instruction takes four neighbouring terms of a column. The host transposes a constant once.
void ask_for_dense_columns(sdk::Operand b, sdk::Preparation& preparation) {
  if (!b.is_constant() || b.extent(-2) < 2 || b.stride(-2) == 1 || b.stride(-2) == 0) return;
  if (b.element_count() != b.extent(-2) * b.extent(-1)) return;
  std::vector<int64_t> strides(b.shape().size(), b.element_count());
  strides.back() = b.extent(-2);
  strides[strides.size() - 2] = 1;
  preparation.request_strides(b, strides);
  sdk::decline("it wants each column of a constant b in one piece");
}

template <class Args>
IntegerProductPlan plan_integer_sums(const Args& args, sdk::Operand bias, sdk::Operand addend) {
  using Plan = IntegerProductPlan;
  Plan plan;
  sdk::Axes axes = sdk::axes_of(args.out().shape(), {args.out(), args.a(), bias, args.b(), addend});
  sdk::Axis columns = axes.back();
  columns.strides[Plan::a] = 0;
  axes.pop_back();
  axes.back().strides[Plan::b] = 0;
  sdk::Axes batches;
  sdk::Axes rows;
  for (const sdk::Axis& axis : axes) (axis.strides[Plan::b] == 0 ? rows : batches).push_back(axis);

  plan.batches = Walk<Plan::operands>(batches);
  plan.rows = Walk<Plan::operands>(rows);
  plan.columns = columns.extent;
  plan.terms = args.a().extent(-1);
  plan.to_next_column = Offsets<Plan::operands>(columns.strides);
  plan.to_next_term.of[Plan::a] = sdk::byte_stride(args.a(), -1);
  plan.to_next_term.of[Plan::b] = sdk::byte_stride(args.b(), -2);
  if (args.b_zero_point()) plan.b_zero_stride = sdk::byte_stride(args.b_zero_point(), 0);
  plan.is_a_unsigned = args.a().dtype() == DType::u8;
  plan.is_b_unsigned = args.unsigned_b();
  plan.is_tiled = fills_tiles({.rows = rows, .columns = columns});
  return plan;
}

template <class Args>
std::unique_ptr<sdk::Prepared> prepare_integer_product(const Args& args,
                                                       sdk::Preparation& preparation) {
  ask_for_dense_columns(args.b(), preparation);
  IntegerProductPlan plan = plan_integer_product(args);
  plan.units = tile_walk(plan.batches.size(), plan.rows.size(), plan.columns,
                         plan.is_tiled ? TiledProductPlan::edge : 1);
  if (plan.is_tiled) return planned(plan, launch_integer_tiles);
  plan.teams = Teams({.units = plan.units.size(),
                      .steps = sdk::ceil_div(plan.terms, 16),
                      .units_are_adjacent = plan.to_next_term[IntegerProductPlan::b] > 1},
                     device_of(args));
  return planned(plan, launch_integer_teams);
}

}  // namespace

IntegerProductPlan plan_integer_product(const sdk::IntMatmulArgs& args) {
  return plan_integer_sums(args, {}, {});
}

IntegerProductPlan plan_integer_product(const sdk::ScaledMatmulArgs& args) {
  IntegerProductPlan plan = plan_integer_sums(args, args.bias(), args.addend());
  plan.result = IntegerProductPlan::Result::scaled;
  plan.scale_stride = sdk::byte_stride(args.scale(), 0);
  plan.activation = static_cast<Activation>(args.activation());
  return plan;
}

IntegerProductPlan plan_integer_product(const sdk::QuantizedMatmulArgs& args) {
  IntegerProductPlan plan = plan_integer_sums(args, args.bias(), {});
  plan.result = IntegerProductPlan::Result::requantized;
  plan.scale_stride = sdk::byte_stride(args.scale(), 0);
  plan.activation =
      args.activation() == QuantizedMatmulActivation::relu ? Activation::relu : Activation::none;
  return plan;
}

namespace kernels {

std::unique_ptr<sdk::Prepared> int_matmul(const sdk::IntMatmulArgs& args,
                                          sdk::Preparation& preparation) {
  return prepare_integer_product(args, preparation);
}

std::unique_ptr<sdk::Prepared> scaled_matmul(const sdk::ScaledMatmulArgs& args,
                                             sdk::Preparation& preparation) {
  return prepare_integer_product(args, preparation);
}

std::unique_ptr<sdk::Prepared> quantized_matmul(const sdk::QuantizedMatmulArgs& args,
                                                sdk::Preparation& preparation) {
  return prepare_integer_product(args, preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
