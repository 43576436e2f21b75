// The atomic functions that CUDA has and HIP lacks. They are templates so that a function of the
// same name, HIP's or the user's, wins.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>
#include <type_traits>

namespace opdock_hip_compat {

/// Replaces the value with `change(value)` in one step, and gives the old one. The GPU swaps
/// nothing smaller than 32 bits, so a smaller value is swapped together with its neighbour.
template <int scope = __HIP_MEMORY_SCOPE_AGENT, class T, class Change>
__device__ T change_atomically(T* address, Change change) {
  using Word = typename std::conditional<sizeof(T) == 8, unsigned long long, unsigned>::type;
  const unsigned offset = sizeof(T) < 4 ? reinterpret_cast<uintptr_t>(address) % 4 : 0;
  Word* const word = reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - offset);
  const Word own_bits = ~Word{0} >> 8 * (sizeof(Word) - sizeof(T)) << 8 * offset;
  Word seen = __hip_atomic_load(word, __ATOMIC_RELAXED, scope);
  for (;;) {
    Word bits = seen >> 8 * offset;
    T old;
    __builtin_memcpy(static_cast<void*>(&old), &bits, sizeof(T));
    const T changed = change(old);
    __builtin_memcpy(&bits, &changed, sizeof(T));
    const Word wanted = (seen & ~own_bits) | (bits << 8 * offset & own_bits);
    if (__hip_atomic_compare_exchange_strong(word, &seen, wanted, __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED, scope))
      return old;
  }
}

}  // namespace opdock_hip_compat

/// Defines atomicAdd beside a type of half precision.
#define OPDOCK_ATOMIC_ADD(Type, add)                                                        \
  template <class = void>                                                                   \
  __device__ Type atomicAdd(Type* address, Type value) {                                    \
    return opdock_hip_compat::change_atomically(address,                                    \
                                                [&](Type old) { return add(old, value); }); \
  }

template <class = void>
__device__ unsigned short atomicCAS(unsigned short* address, unsigned short expected,
                                    unsigned short value) {
  return opdock_hip_compat::change_atomically(
      address, [=](unsigned short old) { return old == expected ? value : old; });
}

template <class = void>
__device__ long long atomicMin(long long* address, long long value) {
  return opdock_hip_compat::change_atomically(
      address, [=](long long old) { return value < old ? value : old; });
}

template <class = void>
__device__ long long atomicMax(long long* address, long long value) {
  return opdock_hip_compat::change_atomically(
      address, [=](long long old) { return value > old ? value : old; });
}

template <class = void>
__device__ unsigned atomicInc_system(unsigned* address, unsigned limit) {
  return opdock_hip_compat::change_atomically<__HIP_MEMORY_SCOPE_SYSTEM>(
      address, [=](unsigned old) { return old >= limit ? 0 : old + 1; });
}

template <class = void>
__device__ unsigned atomicDec_system(unsigned* address, unsigned limit) {
  return opdock_hip_compat::change_atomically<__HIP_MEMORY_SCOPE_SYSTEM>(
      address, [=](unsigned old) { return old == 0 || old > limit ? limit : old - 1; });
}
