// Loads and stores that say how to cache. A streaming access becomes a nontemporal one. One that
// must pass the first cache becomes volatile, which makes an AMD GPU pass it too.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

namespace opdock_hip_compat {

/// A built-in type that can be loaded or stored in the place of any other of that size.
template <size_t size>
struct BitsOfSize;

#define OPDOCK_BITS(size, ...) \
  template <>                  \
  struct BitsOfSize<size> {    \
    typedef __VA_ARGS__ type;  \
  };
OPDOCK_BITS(1, unsigned char)
OPDOCK_BITS(2, unsigned short)
OPDOCK_BITS(4, unsigned)
OPDOCK_BITS(8, unsigned long long)
OPDOCK_BITS(16, unsigned __attribute__((ext_vector_type(4))))
#undef OPDOCK_BITS

template <class T>
struct Access {
  typedef typename BitsOfSize<sizeof(T)>::type __attribute__((may_alias)) Bits;
  /// As a parameter it takes no part in deduction, so an argument converts to it.
  using Argument = T;

  static __device__ T load_streaming(const T* from) {
    return value_of(__builtin_nontemporal_load(reinterpret_cast<const Bits*>(from)));
  }
  static __device__ T load_volatile(const T* from) {
    return value_of(*reinterpret_cast<const volatile Bits*>(from));
  }
  static __device__ void store_streaming(T* to, const T& value) {
    __builtin_nontemporal_store(*reinterpret_cast<const Bits*>(&value),
                                reinterpret_cast<Bits*>(to));
  }
  static __device__ void store_volatile(T* to, const T& value) {
    *reinterpret_cast<volatile Bits*>(to) = *reinterpret_cast<const Bits*>(&value);
  }

 private:
  static __device__ T value_of(Bits bits) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
  }
};

}  // namespace opdock_hip_compat

template <class T>
__device__ T __ldca(const T* from) {
  return *from;
}

template <class T>
__device__ void __stwb(T* to, typename opdock_hip_compat::Access<T>::Argument value) {
  *to = value;
}

#define OPDOCK_LOAD(name, access)                      \
  template <class T>                                   \
  __device__ T name(const T* from) {                   \
    return opdock_hip_compat::Access<T>::access(from); \
  }
#define OPDOCK_STORE(name, access)                                                     \
  template <class T>                                                                   \
  __device__ void name(T* to, typename opdock_hip_compat::Access<T>::Argument value) { \
    opdock_hip_compat::Access<T>::access(to, value);                                   \
  }

OPDOCK_LOAD(__ldcs, load_streaming)
OPDOCK_LOAD(__ldlu, load_streaming)
OPDOCK_LOAD(__ldcg, load_volatile)
OPDOCK_LOAD(__ldcv, load_volatile)
OPDOCK_STORE(__stcs, store_streaming)
OPDOCK_STORE(__stcg, store_volatile)
OPDOCK_STORE(__stwt, store_volatile)

#undef OPDOCK_STORE
#undef OPDOCK_LOAD

// HIP has __ldcg for halves, as a plain load that may read a stale line. These are preferred to it.
__device__ inline __attribute__((enable_if(true, ""))) __half __ldcg(const __half* from) {
  return __ldcv(from);
}

__device__ inline __attribute__((enable_if(true, ""))) __half2 __ldcg(const __half2* from) {
  return __ldcv(from);
}
