// Elements of f32, f16 or bf16 as floats, singly or in fours. Their dtype is told at run time, so
// that one kernel serves all three where moving elements is a small part of its work.
#pragma once

#include "kernels/device/pack.cuh"

namespace opdock::gpu {

/// What one access to shared memory moves.
template <class Word>
struct alignas(16) Quad {
  Word of[4];
};

__device__ __forceinline__ float load_float(const std::byte* place, DType dtype) {
  if (dtype == DType::f32) return fetch<float>(place);
  return dtype == DType::f16 ? read<Float16>(place) : read<BFloat16>(place);
}

/// An element as it was loaded. Converting it at once would wait for the load.
struct LoadedFloat {
  static __device__ __forceinline__ LoadedFloat from(const std::byte* place, DType dtype) {
    return {dtype == DType::f32 ? fetch<uint32_t>(place) : fetch<uint16_t>(place)};
  }

  __device__ __forceinline__ float value(DType dtype) const {
    if (dtype != DType::f16) return __uint_as_float(dtype == DType::f32 ? bits : bits << 16);
    return convert<float>(__builtin_bit_cast(Float16, static_cast<uint16_t>(bits)));
  }

  uint32_t bits = 0;
};

__device__ __forceinline__ void store_float(std::byte* place, float number, DType dtype) {
  if (dtype == DType::f32) return write<float>(place, number);
  if (dtype == DType::f16) return write<Float16>(place, number);
  write<BFloat16>(place, number);
}

__device__ __forceinline__ Strand quad_at(std::byte* row, int64_t stride, DType dtype, int first,
                                          int length) {
  return {row + first * stride, stride, length - first < 4 ? length - first : 4, dtype};
}

template <class T>
__device__ __forceinline__ Quad<float> widened(const Strand& strand) {
  const auto pack = Pack<T, 4>::load(strand);
  return {static_cast<float>(pack[0]), static_cast<float>(pack[1]), static_cast<float>(pack[2]),
          static_cast<float>(pack[3])};
}

/// The elements from `first` on, of a row of `length`. Missing ones are 0.
__device__ __forceinline__ Quad<float> load_floats(std::byte* row, int64_t stride, DType dtype,
                                                   int first, int length) {
  if (first >= length) return {};
  const Strand strand = quad_at(row, stride, dtype, first, length);
  if (dtype == DType::f32) return widened<float>(strand);
  return dtype == DType::f16 ? widened<Float16>(strand) : widened<BFloat16>(strand);
}

template <class T>
__device__ __forceinline__ void store_narrowed(const Quad<float>& numbers, const Strand& strand) {
  Pack<T, 4> pack;
#pragma unroll
  for (int i = 0; i < 4; ++i) pack.set(i, numbers.of[i]);
  pack.store(strand);
}

/// The inverse of `load_floats`. It is not inline, since it runs once and has many ways.
inline __device__ __attribute__((noinline)) void store_floats(Quad<float> numbers, std::byte* row,
                                                              int64_t stride, DType dtype,
                                                              int first, int length) {
  if (first >= length) return;
  const Strand strand = quad_at(row, stride, dtype, first, length);
  if (dtype == DType::f32) return store_narrowed<float>(numbers, strand);
  if (dtype == DType::f16) return store_narrowed<Float16>(numbers, strand);
  store_narrowed<BFloat16>(numbers, strand);
}

}  // namespace opdock::gpu
