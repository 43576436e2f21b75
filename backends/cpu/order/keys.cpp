#include "order/keys.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace opdock::cpu {
namespace {

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class T>
inline BitsOf<T> key_at(const std::byte* element) {
  using Bits = BitsOf<T>;
  using Signed = std::make_signed_t<Bits>;
  constexpr Bits middle = Bits{1} << (8 * sizeof(T) - 1);
  Bits bits;
  std::memcpy(&bits, element, sizeof(bits));
  if constexpr (std::is_unsigned_v<T>) {
    return bits;
  } else if constexpr (std::is_integral_v<T>) {
    return bits ^ middle;
  } else {
    // Masks, since a branch on the sign of random numbers is a wrong guess half of the time.
    constexpr auto infinity = std::bit_cast<Signed>(T(std::numeric_limits<float>::infinity()));
    const auto magnitude = static_cast<Signed>(bits & (middle - 1));
    const Signed if_negative = static_cast<Signed>(bits) >> (8 * sizeof(T) - 1);
    const Signed if_nan = -static_cast<Signed>(magnitude > infinity);
    return static_cast<Bits>((((magnitude ^ if_negative) - if_negative) ^ middle) | if_nan);
  }
}

template <class T>
uint64_t read_key(const std::byte* element) {
  return key_at<T>(element);
}

template <class T, class Key>
void read_keys(Key* keys, const std::byte* x, int64_t stride, int64_t count, Key flip) {
  // Elements that lie apart are collected first, so that vectors make the keys of those too.
  constexpr int64_t block = 64;
  BitsOf<T> collected[block];
  for (int64_t first = 0, size = 0; first < count; first += size) {
    const std::byte* dense = x + first * stride;
    size = stride == sizeof(T) ? count : std::min(block, count - first);
    if (stride != sizeof(T)) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < size; ++i) std::memcpy(collected + i, dense + i * stride, sizeof(T));
      dense = reinterpret_cast<const std::byte*>(collected);
    }
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) keys[first + i] = key_at<T>(dense + i * sizeof(T)) ^ flip;
  }
}

}  // namespace

ReadKey find_read_key(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> ReadKey { return &read_key<T>; });
}

template <class Key>
ReadKeys<Key> find_read_keys(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> ReadKeys<Key> {
    if constexpr (sizeof(T) <= sizeof(Key)) {
      return &read_keys<T, Key>;
    } else {
      return nullptr;
    }
  });
}

template ReadKeys<uint32_t> find_read_keys<uint32_t>(DType dtype);
template ReadKeys<uint64_t> find_read_keys<uint64_t>(DType dtype);

}  // namespace opdock::cpu
