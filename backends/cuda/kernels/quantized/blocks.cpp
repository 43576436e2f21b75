#include "kernels/quantized/blocks.hpp"

#include <cmath>

#include "kernels/compressed_weights.hpp"

namespace opdock::gpu {
namespace {

BlockProductPlan::Strides block_strides(sdk::Operand x) {
  if (!x) return {};
  return {sdk::byte_stride(x, 0), sdk::byte_stride(x, 1),
          x.rank() > 2 ? sdk::byte_stride(x, 2) : 0};
}

/// The first `count` axes, which all the operands start with.
sdk::Axes leading_axes(int64_t count, List<sdk::Operand> operands) {
  sdk::Axes axes(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    axes[axis].extent = operands[0].extent(axis);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) axes[axis].strides[i] = sdk::byte_stride(operands[i], axis);
    }
  }
  return axes;
}

template <class Args>
BlockProductPlan plan_block_product(const Args& args, sdk::Operand beside_x) {
  using Plan = BlockProductPlan;
  const int64_t block_size = args.weight().extent(2) * 8 / args.bits();
  const int64_t terms = block_size * args.weight().extent(1);
  if (block_size % 4 != 0) sdk::decline("the block size is no multiple of 4");
  if (std::max(terms, block_size) > int64_t{1} << 30) sdk::decline("it takes up to 2^30 terms");

  Plan plan;
  const int64_t last = args.out().rank() - 1;
  plan.rows = Walk<Plan::operands>(
      leading_axes(last, {args.out(), args.x(), args.bias(), args.addend(), beside_x}));
  plan.to_next_column = Offsets<Plan::operands>(
      sdk::axes_of(args.out().shape(), {args.out(), {}, args.bias(), args.addend()})[last].strides);
  plan.to_next_term.of[Plan::x] = sdk::byte_stride(args.x(), -1);
  plan.weight = block_strides(args.weight());
  plan.scales = block_strides(args.scales());
  plan.zero_points = block_strides(args.zero_points());
  plan.columns = args.out().extent(last);
  plan.terms = static_cast<int>(terms);
  plan.block_size = static_cast<int>(block_size);
  plan.by_block_size = Divisor(block_size, terms);
  plan.bits = static_cast<int>(args.bits());
  plan.dtype = args.out().dtype();
  plan.activation = static_cast<Activation>(args.activation());
  return plan;
}

/// Whether the weight's blocks are made of chunks of 16 bytes.
bool has_whole_chunks(const BlockProductPlan& plan) {
  return plan.block_size * int64_t{plan.bits} % 128 == 0;
}

/// The matrix-vector kernel decodes the weight once for each row, and a tile once for many.
bool is_for_vector_kernel(const BlockProductPlan& plan) {
  return plan.rows.size() <= 8 && has_whole_chunks(plan);
}

/// Gives each block of threads so many rows and columns.
void cut_into_units(BlockProductPlan& plan, int64_t rows, int64_t columns) {
  // Neighbouring blocks share their columns, so all but the first find the weight in the cache.
  plan.units = Walk<2, 2>(sdk::Axes{{sdk::ceil_div(plan.columns, columns), {0, columns}},
                                    {sdk::ceil_div(plan.rows.size(), rows), {rows, 0}}});
  plan.grid = one_block_each(plan.units.size());
}

/// Larger teams make more blocks, each of which prepares all of x. So they grow only while the
/// device holds all blocks at once, and each member has a chunk of 16 bytes to begin with.
void plan_vector_teams(BlockProductPlan& plan, const Device& device) {
  using Plan = BlockProductPlan;
  const int64_t chunks = int64_t{plan.terms} * plan.bits / 128;
  const auto columns_with = [](int size) { return block_threads / size * Plan::team_columns; };
  const auto may_double = [&](int size) {
    return size < std::min<int64_t>(chunks, block_threads / 2) &&
           plan.rows.size() * sdk::ceil_div(plan.columns, columns_with(2 * size)) <=
               int64_t{Plan::resident_vector_blocks} * device.multiprocessors;
  };
  // A member finishes each column.
  plan.teams.size_bits = std::countr_zero(unsigned{Plan::team_columns});
  while (may_double(plan.teams.size())) ++plan.teams.size_bits;
  cut_into_units(plan, 1, columns_with(plan.teams.size()));
}

/// A tall tile expands the weight for four times the rows, but only pays if those fill the device.
void plan_tensor_tiles(BlockProductPlan& plan, const Device& device,
                       sdk::Preparation& preparation) {
  using Plan = BlockProductPlan;
  cut_into_units(plan, plan.tile_rows = Plan::tall_tile_rows, Plan::tensor_columns);
  if (plan.rows.size() > Plan::tall_tile_rows / 2 &&
      4 * plan.units.size() >= int64_t{3} * device.multiprocessors)
    return;
  cut_into_units(plan, plan.tile_rows = Plan::short_tile_rows, Plan::tensor_columns);
  const int64_t tiles = plan.units.size();
  if (tiles == 0 || tiles > Queue::counter_count) return;
  // Merging a split takes about as long as a slab does, so both together are shortest where the
  // splits are the square root of the slabs.
  const int64_t splits = std::min(int64_t{4} * device.multiprocessors / tiles,
                                  static_cast<int64_t>(std::sqrt(plan.terms / Plan::slab_terms)));
  if (splits < 2) return;
  plan.split_terms =
      static_cast<int>(sdk::ceil_div(plan.terms, splits * Plan::stage_terms)) * Plan::stage_terms;
  plan.splits = static_cast<unsigned>(sdk::ceil_div(plan.terms, plan.split_terms));
  preparation.request_workspace(tiles * plan.splits * plan.tile_rows * Plan::tensor_columns *
                                sizeof(float));
}

std::unique_ptr<sdk::Prepared> choose_block_kernel(BlockProductPlan& plan, const Device& device,
                                                   sdk::Preparation& preparation) {
  using Plan = BlockProductPlan;
  if (is_for_vector_kernel(plan)) {
    plan_vector_teams(plan, device);
    return planned(plan, launch_block_vector);
  }
  const Launcher<Plan> on_tensor_cores = block_tensor_launcher(device);
  if (on_tensor_cores != nullptr && has_whole_chunks(plan) &&
      plan.block_size % Plan::slab_terms == 0 && plan.terms <= Plan::most_tensor_terms) {
    plan_tensor_tiles(plan, device, preparation);
    return planned(plan, on_tensor_cores);
  }
  cut_into_units(plan, TiledProductPlan::edge, TiledProductPlan::edge);
  return planned(plan, launch_block_tiles);
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> block_matmul(const sdk::BlockMatmulArgs& args,
                                            sdk::Preparation& preparation) {
  BlockProductPlan plan = plan_block_product(args, {});
  return choose_block_kernel(plan, device_of(args), preparation);
}

std::unique_ptr<sdk::Prepared> block_matmul_int8(const sdk::BlockMatmulInt8Args& args,
                                                 sdk::Preparation& preparation) {
  BlockProductPlan plan = plan_block_product(args, args.x_scales());
  plan.has_int8_x = true;
  plan.to_next_block.of[BlockProductPlan::x] = sdk::byte_stride(args.x(), -2);
  plan.to_next_block.of[BlockProductPlan::beside_x] = sdk::byte_stride(args.x_scales(), -1);
  return choose_block_kernel(plan, device_of(args), preparation);
}

std::unique_ptr<sdk::Prepared> fused_block_matmul(const sdk::FusedBlockMatmulArgs& args,
                                                  sdk::Preparation& preparation) {
  BlockProductPlan plan = plan_block_product(args, args.gate());
  if (!is_for_vector_kernel(plan))
    sdk::decline("it takes up to 8 rows, and blocks of a multiple of 16 bytes");
  // The threads that hold a block of x, four terms each, find its scale by shuffles.
  if (args.quantize_x() && 128 % plan.block_size != 0)
    sdk::decline("it quantizes only blocks whose size divides 128");
  plan.has_prologue = true;
  if (args.norm_weight()) plan.norm_weight_stride = sdk::byte_stride(args.norm_weight(), 0);
  plan.epsilon = args.epsilon();
  if (args.gate())
    plan.to_next_term.of[BlockProductPlan::beside_x] = sdk::byte_stride(args.gate(), -1);
  plan.gate_activation = static_cast<Activation>(args.gate_activation());
  plan.quantizes = args.quantize_x();
  return choose_block_kernel(plan, device_of(args), preparation);
}

std::unique_ptr<sdk::Prepared> dequantize_blocks(const sdk::DequantizeBlocksArgs& args,
                                                 sdk::Preparation& /*preparation*/) {
  using Plan = DequantizeBlocksPlan;
  const sdk::Operand weight = args.weight();
  sdk::Axes axes =
      leading_axes(weight.rank() - 1, {args.scales(), weight, args.scales(), args.zero_points()});
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis)
    axes[axis].strides[Plan::out] = sdk::byte_stride(args.out(), axis);

  Plan plan;
  plan.to_next_element = axes.back().strides[Plan::out];
  plan.bits = static_cast<int>(args.bits());
  plan.dtype = args.out().dtype();
  const int64_t to_next_byte = plan.to_next_element * (8 / plan.bits);
  axes.back().strides[Plan::out] = to_next_byte * weight.extent(-1);
  axes.push_back({weight.extent(-1), {to_next_byte, sdk::byte_stride(weight, -1)}});
  plan.bytes = Walk<Plan::operands>(axes);
  return planned(plan, launch_dequantize_blocks);
}

std::unique_ptr<sdk::Prepared> quantize_blocks(const sdk::QuantizeBlocksArgs& args,
                                               sdk::Preparation& /*preparation*/) {
  using Plan = QuantizeBlocksPlan;
  Plan plan;
  plan.blocks = Walk<Plan::operands>(
      leading_axes(args.scales().rank(), {args.values(), args.x(), args.scales()}));
  plan.block_size = args.x().extent(-1);
  plan.to_next_element.of[Plan::values] = sdk::byte_stride(args.values(), -1);
  plan.to_next_element.of[Plan::x] = sdk::byte_stride(args.x(), -1);
  plan.teams = Teams({.units = plan.blocks.size(), .steps = sdk::ceil_div(plan.block_size, 4)},
                     device_of(args));
  return planned(plan, launch_quantize_blocks);
}

}  // namespace kernels
}  // namespace opdock::gpu
