// A few neighbouring elements in one thread's registers, moved by one access where they allow it.
#pragma once

#include "kernels/device/element.cuh"

namespace opdock::gpu {

inline constexpr int widest_access = 16;

/// How many elements of T the widest access moves.
template <class T>
inline constexpr int pack_width = ElementTraits<T>::is_any ? 1 : widest_access / sizeof(Held<T>);

/// Where the elements of a pack are. There may be fewer than it can hold, but not none.
struct Strand {
  std::byte* first;
  int64_t stride;
  int count;
  DType dtype;
};

/// Elements stay as the words that were loaded until they are used: taking them apart sooner would
/// wait for each load before the next is issued.
template <class T, int width>
class Pack {
 public:
  /// Missing elements are `filler`.
  static __device__ __forceinline__ Pack load(const Strand& strand, Computed<T> filler = {}) {
    Pack pack;
    if (is_one_access(strand)) {
      pack.bits_ = *reinterpret_cast<const Bits*>(strand.first);
    } else if (width == 1 || (strand.stride == 0 && strand.count == width)) {
      const Element element = fetch<T>(strand.first, strand.dtype);
#pragma unroll
      for (int i = 0; i < width; ++i) pack.set(i, element);
    } else {
      const auto missing = convert<Element>(filler);
#pragma unroll
      for (int i = 0; i < width; ++i) {
        pack.set(i, i < strand.count ? fetch<T>(strand.first + i * strand.stride) : missing);
      }
    }
    return pack;
  }

  __device__ __forceinline__ void store(const Strand& strand) const {
    if (is_one_access(strand)) {
      *reinterpret_cast<Bits*>(strand.first) = bits_;
      return;
    }
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (i < strand.count) write<T>(strand.first + i * strand.stride, element(i), strand.dtype);
    }
  }

  __device__ __forceinline__ Computed<T> operator[](int i) const {
    return convert<Computed<T>>(element(i));
  }

  /// The bits of some neighbours, the first of them lowest.
  __device__ __forceinline__ auto word(int i) const { return bits_.words[i]; }

  /// Once for each element.
  template <class Number>
  __device__ __forceinline__ void set(int i, Number number) {
    const Word word = __builtin_bit_cast(Unsigned<size>, convert<Element>(number));
    bits_.words[i / per_word] |= static_cast<Word>(word << (i % per_word * 8 * size));
  }

 private:
  using Element = Held<T>;
  static constexpr int size = sizeof(Element);
  static constexpr int bytes = size * width;
  static constexpr int alignment = bytes < widest_access ? bytes : widest_access;
  using Word = Unsigned<(bytes < 4 ? bytes : size < 4 ? 4 : size)>;
  static constexpr int per_word = sizeof(Word) / size;

  struct alignas(alignment) Bits {
    Word words[width / per_word];
  };

  static __device__ __forceinline__ bool is_one_access(const Strand& strand) {
    return width > 1 && strand.stride == size && strand.count == width &&
           reinterpret_cast<uintptr_t>(strand.first) % alignment == 0;
  }

  __device__ __forceinline__ Element element(int i) const {
    const auto own =
        static_cast<Unsigned<size>>(bits_.words[i / per_word] >> (i % per_word * 8 * size));
    return __builtin_bit_cast(Element, own);
  }

  Bits bits_{};
};

}  // namespace opdock::gpu
