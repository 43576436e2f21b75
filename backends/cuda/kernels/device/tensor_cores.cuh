// NVIDIA's instructions for products of halves, from compute capability 8.0 on. All 32 lanes of a
// warp must call them together.
//
// Note [Fragments]
// A matrix is spread over the lanes in pieces of 8 by 8. Of each piece, lane l holds the two
// neighbours in row l / 4 that start at column 2 * (l % 4). Two halves share a register. The pieces
// of a 16 by 16 matrix come in the order top left, bottom left, top right, bottom right.
#pragma once

#ifndef __HIP_PLATFORM_AMD__

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "kernels/device/element.cuh"

#ifdef __GPUSIM__
#include <gpusim/tensor_cores.hpp>
#endif

namespace opdock::gpu::tensor_cores {

inline constexpr int lanes = 32;

#ifdef __GPUSIM__
inline constexpr bool are_compiled = true;
#else
/// An older architecture in the build could supply the code that a newer card runs.
inline constexpr bool are_compiled = std::min({__CUDA_ARCH_LIST__}) >= 800;
#endif

/// Reads four pieces from shared memory. Lane l gives the address of row l % 8 of piece l / 8.
template <bool transposes>
__device__ __forceinline__ void load_pieces(unsigned (&pieces)[4], const void* row) {
#ifdef __GPUSIM__
  gpusim::ldmatrix_x4(pieces, row, transposes);
#else
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pieces[0]), "=r"(pieces[1]), "=r"(pieces[2]), "=r"(pieces[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pieces[0]), "=r"(pieces[1]), "=r"(pieces[2]), "=r"(pieces[3])
                 : "r"(address)
                 : "memory");
  }
#endif
}

/// Adds the product of a, which is 16 by 16, and the transpose of b, which is 8 by 16. `top` and
/// `bottom` point to this lane's two sums in each piece of the result.
template <class T>
__device__ __forceinline__ void multiply_add(float* top, float* bottom, const unsigned (&a)[4],
                                             const unsigned* b) {
#ifdef __GPUSIM__
  gpusim::mma_m16n8k16<T>(top, bottom, a, b);
#else
#define OPDOCK_MMA(type)                                                              \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])         \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<T, Float16>) {
    OPDOCK_MMA("f16");
  } else {
    OPDOCK_MMA("bf16");
  }
#undef OPDOCK_MMA
#endif
}

/// Two neighbours as a lane holds them.
template <class T>
__device__ __forceinline__ unsigned paired(float first, float second) {
  return unsigned{convert<T>(first).bits} | unsigned{convert<T>(second).bits} << 16;
}

}  // namespace opdock::gpu::tensor_cores

#endif
