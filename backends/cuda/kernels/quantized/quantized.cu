// The launchers of the quantized operators. They share a file because each costs nvcc its headers.
#include "kernels/quantized/block_tensor_tiles.cuh"
#include "kernels/quantized/block_tiles.cuh"
#include "kernels/quantized/block_vector.cuh"
#include "kernels/quantized/conversions.cuh"
#include "kernels/quantized/integer_product.cuh"
#include "kernels/quantized/library_product.cuh"

namespace opdock::gpu {
namespace {

template <class Terms>
void launch_with(const BlockProductPlan& plan, const sdk::Invocation& call) {
  block_vector::multiply_blocks_by_vector<Terms>
      <<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(plan, plan.rows,
                                                                    BlockOperands::of(plan, call));
  check_launch();
}

template <int bits>
void launch_with_bits(const BlockProductPlan& plan, const sdk::Invocation& call) {
  if (plan.has_int8_x || plan.quantizes)
    return launch_with<block_vector::Int8Terms<bits>>(plan, call);
  launch_with<block_vector::FloatTerms<bits>>(plan, call);
}

#ifndef __HIP_PLATFORM_AMD__
template <class X>
void launch_tensor_tiles_of(const BlockProductPlan& plan, const sdk::Invocation& call) {
  if constexpr (tensor_cores::are_compiled) {
    using block_tensor_tiles::multiply_blocks_on_tensor_cores;
    using Plan = BlockProductPlan;
    constexpr int threads = block_tensor_tiles::threads;
    const dim3 blocks(plan.grid.blocks, plan.splits);
    const BlockOperands operands = BlockOperands::of(plan, call);
    const SplitSums splits(call, plan.splits);
    if (plan.tile_rows == Plan::tall_tile_rows) {
      multiply_blocks_on_tensor_cores<X, Plan::tall_tile_rows>
          <<<blocks, threads, 0, stream_of(call)>>>(plan, operands, splits);
    } else {
      multiply_blocks_on_tensor_cores<X, Plan::short_tile_rows>
          <<<blocks, threads, 0, stream_of(call)>>>(plan, operands, splits);
    }
  }
  check_launch();
}

void launch_tensor_tiles(const BlockProductPlan& plan, const sdk::Invocation& call) {
  if (plan.has_int8_x) return launch_tensor_tiles_of<int8_t>(plan, call);
  if (plan.dtype == DType::f16) return launch_tensor_tiles_of<Float16>(plan, call);
  if (plan.dtype == DType::bf16) return launch_tensor_tiles_of<BFloat16>(plan, call);
  launch_tensor_tiles_of<float>(plan, call);
}
#endif

}  // namespace

Launcher<BlockProductPlan> block_tensor_launcher([[maybe_unused]] const Device& device) {
#ifndef __HIP_PLATFORM_AMD__
  if (has_tensor_cores(device)) return launch_tensor_tiles;
#endif
  return nullptr;
}

void launch_block_vector(const BlockProductPlan& plan, const sdk::Invocation& call) {
  if (plan.bits == 2) return launch_with_bits<2>(plan, call);
  if (plan.bits == 4) return launch_with_bits<4>(plan, call);
  launch_with_bits<8>(plan, call);
}

void launch_block_tiles(const BlockProductPlan& plan, const sdk::Invocation& call) {
  block_tiles::
      multiply_blocks_in_tiles<<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
          plan, BlockOperands::of(plan, call));
  check_launch();
}

void launch_dequantize_blocks(const DequantizeBlocksPlan& plan, const sdk::Invocation& call) {
  const sdk::DequantizeBlocksArgs args(call.raw());
  const Grid grid = one_thread_each(plan.bytes.size());
  dequantize_bytes<<<grid.blocks, grid.threads, 0, stream_of(call)>>>(
      plan, args.out().data(), args.weight().data(), args.scales().data(),
      address_of(args.zero_points()));
  check_launch();
}

void launch_quantize_blocks(const QuantizeBlocksPlan& plan, const sdk::Invocation& call) {
  const sdk::QuantizeBlocksArgs args(call.raw());
  quantize_in_blocks<<<plan.teams.blocks(), plan.teams.grid.threads, 0, stream_of(call)>>>(
      plan, args.values().data(), args.x().data(), args.scales().data());
  check_launch();
}

void launch_integer_tiles(const IntegerProductPlan& plan, const sdk::Invocation& call) {
  const Grid grid = one_block_each(plan.units.size());
  integer_product::multiply_integer_tiles<<<grid.blocks, grid.threads, 0, stream_of(call)>>>(
      plan, integer_product::Operands::of(plan, call));
  check_launch();
}

void launch_integer_teams(const IntegerProductPlan& plan, const sdk::Invocation& call) {
  integer_product::multiply_integers_in_teams<<<plan.teams.blocks(), plan.teams.grid.threads, 0,
                                                stream_of(call)>>>(
      plan, integer_product::Operands::of(plan, call));
  check_launch();
}

void launch_dense_factor(const DenseFactorPlan& plan, std::byte* factor, std::byte* copy,
                         cudaStream_t stream) {
  integer_product::copy_dense_factor<<<plan.teams.blocks(), plan.teams.grid.threads, 0, stream>>>(
      plan, factor, reinterpret_cast<Quad<unsigned>*>(copy),
      reinterpret_cast<unsigned*>(copy + plan.sums_offset()));
  check_launch();
}

void launch_restore_factor(const DenseFactorPlan& plan, std::byte* factor, const std::byte* copy,
                           cudaStream_t stream) {
  const Grid grid = one_thread_each(plan.sums_offset());
  integer_product::restore_factor<<<grid.blocks, grid.threads, 0, stream>>>(plan, factor, copy);
  check_launch();
}

void launch_finish_sums(const IntegerProductPlan& plan, const LibrarySums& sums,
                        const sdk::Invocation& call) {
  const Grid grid = one_thread_each(sums.quads.size());
  integer_product::finish_library_sums<<<grid.blocks, grid.threads, 0, stream_of(call)>>>(
      plan, sums, integer_product::Operands::of(plan, call));
  check_launch();
}

}  // namespace opdock::gpu
