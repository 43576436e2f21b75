#include "kernels/attention/attention.hpp"

#include <cmath>

#include "kernels/attention.hpp"

namespace opdock::gpu {
namespace {

HeadStrides head_strides(sdk::Operand x) {
  if (!x) return {};
  return {sdk::byte_stride(x, 0), sdk::byte_stride(x, 1), sdk::byte_stride(x, 2),
          sdk::byte_stride(x, 3)};
}

int as_attention_extent(int64_t extent) {
  if (extent >= int64_t{1} << 29) sdk::decline("it takes extents below 2^29");
  return static_cast<int>(extent);
}

/// A free output gets the memory order of the queries. Where those are a view of [batch, positions,
/// heads * size], joining the heads again then needs no copy.
HeadStrides output_strides(sdk::Operand out, sdk::Operand query, sdk::Preparation& preparation) {
  if (!preparation.outputs_are_free() || query.stride(1) >= query.stride(2))
    return head_strides(out);
  const int64_t size = out.extent(3);
  const int64_t position = out.extent(1) * size;
  const int64_t sample = out.extent(2) * position;
  preparation.request_strides(out, {sample, size, position, 1});
  const int64_t bytes = sdk::element_size(out);
  return {sample * bytes, size * bytes, position * bytes, bytes};
}

/// The largest weight is 1 before it is scaled. Small weights would underflow in f16, and in the
/// other dtypes a sum of large values could overflow where their mean does not.
float weight_scale_for(DType dtype, int keys) {
  const int exponent = dtype == DType::f16 ? 14 : -std::ilogb(2.0 * std::max(keys, 1));
  return std::ldexp(1.0F, exponent);
}

/// Whether each row is halves that can be moved 16 bytes at a time.
bool has_rows_of_chunks(sdk::Operand x, const HeadStrides& strides) {
  const auto alignment = static_cast<int64_t>(x.raw()->alignment);
  return strides.element == 2 && x.extent(3) % 8 == 0 &&
         (alignment | strides.sample | strides.head | strides.position) % 16 == 0;
}

/// The plan has the output's final strides.
template <class Args>
bool suits_tensor_cores(const AttentionPlan& plan, const Args& args) {
  return has_tensor_cores(device_of(args)) && is_half(plan.dtype) &&
         std::max(plan.size, plan.value_size) <= AttentionPlan::tile_columns &&
         has_rows_of_chunks(args.out(), plan.out) && has_rows_of_chunks(args.query(), plan.query) &&
         has_rows_of_chunks(args.key(), plan.key) && has_rows_of_chunks(args.value(), plan.value);
}

template <class Args>
AttentionPlan plan_heads(const Args& args) {
  AttentionPlan plan;
  plan.out = head_strides(args.out());
  plan.query = head_strides(args.query());
  plan.key = head_strides(args.key());
  plan.value = head_strides(args.value());
  plan.mask = head_strides(args.mask());
  plan.bias = head_strides(args.bias());
  plan.dtype = args.out().dtype();
  plan.heads_per_group = as_attention_extent(args.query().extent(1) / args.key().extent(1));
  plan.queries = as_attention_extent(args.query().extent(2));
  plan.rows = as_attention_extent(int64_t{plan.heads_per_group} * plan.queries);
  plan.keys = as_attention_extent(args.key().extent(2));
  plan.size = as_attention_extent(args.key().extent(3));
  plan.value_size = as_attention_extent(args.value().extent(3));
  plan.scale = static_cast<float>(args.scale());
  plan.weight_scale = weight_scale_for(plan.dtype, plan.keys);
  return plan;
}

AttentionPlan plan_attention(const sdk::AttentionArgs& args) {
  AttentionPlan plan = plan_heads(args);
  plan.softcap = static_cast<float>(args.softcap());
  plan.is_causal = args.causal();
  plan.offset = static_cast<int>(args.offset());
  plan.has_counts = static_cast<bool>(args.key_counts());
  if (plan.has_counts) plan.count_stride = sdk::byte_stride(args.key_counts(), 0);
  return plan;
}

void plan_units(AttentionPlan& plan, sdk::Operand key, bool is_tiled) {
  using Plan = AttentionPlan;
  const int64_t unit_rows = is_tiled ? Plan::tile_rows : plan.split_rows;
  const int64_t slices = is_tiled ? sdk::ceil_div(plan.value_size, Plan::tile_columns) : 1;
  plan.units = Walk<4, 4>(sdk::Axes{{key.extent(0), {1, 0, 0, 0}},
                                    {key.extent(1), {0, 1, 0, 0}},
                                    {sdk::ceil_div(plan.rows, unit_rows), {0, 0, unit_rows, 0}},
                                    {slices, {0, 0, 0, Plan::tile_columns}}});
  plan.grid = one_block_each(plan.units.size());
}

/// Splits the keys until the device has a few blocks for each multiprocessor.
unsigned count_splits(const AttentionPlan& plan, const Device& device) {
  // One block merges them all, which must stay short.
  constexpr int64_t most_splits = 32;
  if (plan.units.size() > Queue::counter_count) return 1;
  const int64_t useful =
      std::min(int64_t{AttentionPlan::split_blocks} * device.multiprocessors / plan.units.size(),
               sdk::ceil_div(plan.keys, AttentionPlan::least_split_keys));
  return static_cast<unsigned>(std::clamp<int64_t>(useful, 1, most_splits));
}

template <class Args>
std::unique_ptr<sdk::Prepared> choose_attention_kernel(AttentionPlan plan, const Args& args,
                                                       sdk::Preparation& preparation) {
  using Plan = AttentionPlan;
  plan.out = output_strides(args.out(), args.query(), preparation);
  const int widest = std::max(plan.size, plan.value_size);
  const bool fills_tiles = plan.queries > 4 && plan.rows > Plan::tile_rows / 4;
  const bool is_tiled = fills_tiles || widest > Plan::largest_split_size;
  // They round the weights to halves, which a few queries over a few keys would pay for no gain.
  const bool has_enough_work = is_tiled || plan.keys > Plan::least_split_keys;
  plan.uses_tensor_cores = has_enough_work && suits_tensor_cores(plan, args);
  plan.split_rows = std::min(
      plan.rows, plan.uses_tensor_cores ? Plan::tensor_split_rows : Plan::plain_split_rows);
  plan_units(plan, args.key(), is_tiled);
  if (is_tiled) return planned(plan, launch_tiled_attention);

  while (Plan::split_pack << plan.team_bits < widest) ++plan.team_bits;
  plan.splits = count_splits(plan, device_of(args));
  if (plan.splits > 1) {
    preparation.request_workspace(plan.units.size() * plan.splits * plan.split_rows *
                                  plan.value_size * Plan::partial_floats * sizeof(float));
  }
  return planned(plan, launch_split_attention);
}

}  // namespace

AttentionPlan plan_tiled_attention(const sdk::AttentionArgs& args) {
  AttentionPlan plan = plan_attention(args);
  plan.uses_tensor_cores = suits_tensor_cores(plan, args);
  plan_units(plan, args.key(), /*is_tiled=*/true);
  return plan;
}

namespace kernels {

std::unique_ptr<sdk::Prepared> attention(const sdk::AttentionArgs& args,
                                         sdk::Preparation& preparation) {
  return choose_attention_kernel(plan_attention(args), args, preparation);
}

std::unique_ptr<sdk::Prepared> fused_attention(const sdk::FusedAttentionArgs& args,
                                               sdk::Preparation& preparation) {
  AttentionPlan plan = plan_heads(args);
  plan.divisor = static_cast<float>(args.divisor());
  plan.keeps_special_values = true;
  plan.is_guarded = args.nan_to_zero();
  return choose_attention_kernel(plan, args, preparation);
}

}  // namespace kernels
}  // namespace opdock::gpu
