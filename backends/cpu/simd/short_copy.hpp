// A copy of a few bytes, for which a call of memcpy would cost more than the work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace opdock::cpu {

inline constexpr int64_t longest_short_copy = 64;

/// Copies the first and the last `part` bytes, which may overlap.
template <int64_t part>
void copy_ends(std::byte* target, const std::byte* source, int64_t bytes) {
  std::memcpy(target, source, part);
  std::memcpy(target + bytes - part, source + bytes - part, part);
}

/// From 1 to `longest_short_copy` bytes, at any addresses.
inline void copy_short(std::byte* target, const std::byte* source, int64_t bytes) {
  if (bytes > 32) return copy_ends<32>(target, source, bytes);
  if (bytes > 16) return copy_ends<16>(target, source, bytes);
  if (bytes > 8) return copy_ends<8>(target, source, bytes);
  if (bytes > 4) return copy_ends<4>(target, source, bytes);
  if (bytes > 2) return copy_ends<2>(target, source, bytes);
  copy_ends<1>(target, source, bytes);
}

}  // namespace opdock::cpu
