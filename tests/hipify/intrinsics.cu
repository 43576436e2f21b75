// One kernel for each intrinsic, whose instructions the test reads, and the groups, which only
// have to compile here.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;

#define KERNEL(name, Type, statement)          \
  extern "C" __global__ void name(Type* all) { \
    Type* const p = all + threadIdx.x;         \
    statement;                                 \
  }

KERNEL(dot_signed, int, *p = __dp4a(p[1], p[2], p[3]))
KERNEL(dot_unsigned, unsigned, *p = __dp4a(p[1], p[2], p[3]))
KERNEL(dot_of_constants, int, *p = __dp4a(0x04030201, p[1], 0))
KERNEL(load_cached, float4, *p = __ldca(p + 1))
KERNEL(load_streaming, float4, *p = __ldcs(p + 1))
KERNEL(load_last, char, *p = __ldlu(p + 1))
KERNEL(load_global, __half, *p = __ldcg(p + 1))
KERNEL(load_volatile, double, *p = __ldcv(p + 1))
KERNEL(store_streaming, uint4, __stcs(p, make_uint4(1, 2, 3, 4)))
KERNEL(store_others, float, __stwb(p, 1); __stcg(p + 1, 2.0); __stwt(p + 2, 3.0F))
KERNEL(add_half, __half, p[1] = atomicAdd(p, 1.0F))
KERNEL(add_half2, __half2, atomicAdd(p, p[1]))
KERNEL(add_bfloat16, __nv_bfloat16, atomicAdd(p, p[1]))
KERNEL(add_bfloat162, __nv_bfloat162, atomicAdd(p, p[1]))

__global__ void use_groups(const __grid_constant__ int2 pair, unsigned* counts, float4* wide) {
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> tile = cg::tiled_partition<32>(block);
  const auto same = cg::labeled_partition(cg::coalesced_threads(), counts[block.thread_rank()]);
  wide[tile.meta_group_rank()] = tile.shfl_xor(wide[tile.thread_rank()], pair.x);
  cg::sync(cg::this_grid());
  atomicInc_system(counts, cg::reduce(same, min(counts[1], blockDim.x), cg::plus<unsigned>()));
  counts[2] = __reduce_add_sync(__activemask(), pair.y);
}
