// The launch before a library's attention. See Note [Huge scores].
#pragma once

#include "kernels/attention/library_attention.hpp"
#include "kernels/device/pack.cuh"
#include "kernels/device/threads.cuh"

namespace opdock::gpu {

template <class T>
__device__ __forceinline__ void flag_large_elements(const Walk<1, 4>& packs, std::byte* heads,
                                                    float limit, unsigned* flag) {
  constexpr int size = MagnitudeCheck::pack_size;
  for_each_item(packs.size(), [&](int64_t item) {
    const auto pack = Pack<T, size>::load({heads + packs.at(item)[0], sizeof(T), size, {}});
    bool is_within = true;
#pragma unroll
    for (int i = 0; i < size; ++i) is_within &= std::fabs(pack[i]) <= limit;
    // Threads that race here write the same value.
    if (!is_within) *flag = 1;
  });
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    check_magnitudes(const MagnitudeCheck check, std::byte* query, std::byte* key, unsigned* flag) {
  flag_large_elements<T>(check.query_packs, query, check.limit, flag);
  flag_large_elements<T>(check.key_packs, key, check.limit, flag);
}

}  // namespace opdock::gpu
