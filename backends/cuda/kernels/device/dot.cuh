// Dot products of 8-bit integers.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace opdock::gpu {

/// Added to a word, without carries, it turns four unsigned bytes into signed ones that are 128
/// less.
inline constexpr unsigned sign_bits = 0x80808080U;
/// The dot product of a word with this is the sum of its bytes.
inline constexpr unsigned four_ones = 0x01010101U;

/// `sum` plus the products of the four signed bytes of a with those of b. It wraps.
__device__ __forceinline__ unsigned dot4(unsigned a, unsigned b, unsigned sum) {
#ifdef __HIP_PLATFORM_AMD__
  // Not every AMD GPU has such an instruction.
#pragma unroll
  for (int shift = 0; shift < 32; shift += 8) {
    sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  }
  return sum;
#else
  return __dp4a(static_cast<int>(a), static_cast<int>(b), static_cast<int>(sum));
#endif
}

}  // namespace opdock::gpu
