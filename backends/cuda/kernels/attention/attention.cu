// The launchers of attention and rotary. They share a file because each costs nvcc its headers.
#include "kernels/attention/library_attention.cuh"
#include "kernels/attention/plain_split.cuh"
#include "kernels/attention/plain_tiles.cuh"
#include "kernels/attention/rotary.cuh"
#include "kernels/attention/split_keys.cuh"
#include "kernels/attention/tensor_tiles.cuh"

namespace opdock::gpu {
namespace {

/// Calls `launch(T{})` for the type of f32, f16 or bf16.
template <class Launch>
void launch_for(DType dtype, Launch launch) {
  if (dtype == DType::f32) launch(float{});
  if (dtype == DType::f16) launch(Float16{});
  if (dtype == DType::bf16) launch(BFloat16{});
  check_launch();
}

#ifndef __HIP_PLATFORM_AMD__
/// Calls `launch(T{}, width)` for the plan's type of halves, and a constant width that holds its
/// heads.
template <class Launch>
void launch_on_tensor_cores(const AttentionPlan& plan, Launch launch) {
  launch_for(plan.dtype, [&]<class T>(T type) {
    if constexpr (Half<T> && tensor_cores::are_compiled) {
      if (std::max(plan.size, plan.value_size) <= 64)
        return launch(type, std::integral_constant<int, 64>());
      launch(type, std::integral_constant<int, AttentionPlan::tile_columns>());
    }
  });
}
#endif

template <class Scan>
void launch_scan(const AttentionPlan& plan, const sdk::Invocation& call) {
  const AttentionOperands operands(plan, sdk::AttentionArgs(call.raw()));
  float* const workspace = plan.splits > 1 ? call.workspace<float>() : nullptr;
  const dim3 blocks(plan.grid.blocks, plan.splits);
  split_keys::attend_to_split_keys<Scan><<<blocks, split_keys::threads, 0, stream_of(call)>>>(
      plan, plan.units, operands, workspace, counters_of(call));
}

}  // namespace

void launch_tiled_attention(const AttentionPlan& plan, const sdk::Invocation& call) {
  const AttentionOperands operands(plan, sdk::AttentionArgs(call.raw()));
#ifndef __HIP_PLATFORM_AMD__
  if (plan.uses_tensor_cores) {
    return launch_on_tensor_cores(plan, [&]<class T, class Width>(T /*type*/, Width /*width*/) {
      tensor_tiles::attend_on_tensor_cores<T, Width::value>
          <<<plan.grid.blocks, tensor_tiles::threads, 0, stream_of(call)>>>(plan, plan.units,
                                                                            operands);
    });
  }
#endif
  plain_tiles::attend_in_tiles<<<plan.grid.blocks, block_threads, 0, stream_of(call)>>>(
      plan, plan.units, operands);
  check_launch();
}

void launch_split_attention(const AttentionPlan& plan, const sdk::Invocation& call) {
#ifndef __HIP_PLATFORM_AMD__
  if (plan.uses_tensor_cores) {
    return launch_on_tensor_cores(plan, [&]<class T, class Width>(T /*type*/, Width /*width*/) {
      launch_scan<tensor_tiles::SplitScan<T, Width::value>>(plan, call);
    });
  }
#endif
  launch_for(plan.dtype,
             [&]<class T>(T /*type*/) { launch_scan<plain_split::SplitScan<T>>(plan, call); });
}

void launch_magnitude_check(const MagnitudeCheck& check, const sdk::Invocation& call,
                            unsigned* flag) {
  const sdk::AttentionArgs args(call.raw());
  const Grid grid = one_thread_each(std::max(check.query_packs.size(), check.key_packs.size()));
  launch_for(args.query().dtype(), [&]<class T>(T /*type*/) {
    if constexpr (sizeof(T) == 2) {
      check_magnitudes<T><<<grid.blocks, grid.threads, 0, stream_of(call)>>>(
          check, args.query().data(), args.key().data(), flag);
    }
  });
}

void launch_rotary(const RotaryPlan& plan, const sdk::Invocation& call) {
  const RotaryOperands operands{call.output().data(), call.operand(0).data(),
                                call.operand(1).data(), call.operand(2).data()};
  launch_for(plan.dtype, [&]<class T>(T /*type*/) {
    turn_pairs<T><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(plan, operands);
  });
}

}  // namespace opdock::gpu
