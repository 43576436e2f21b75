// Elements of any dtype as unsigned keys, so that what compares them is compiled once.
#pragma once

#include <cstddef>
#include <opdock/dtype.hpp>

namespace opdock::cpu {

/// Keys are ordered as their elements are, and have no more bits. The two zeros share one, and NaNs
/// share the largest.
using ReadKey = uint64_t (*)(const std::byte* element);

ReadKey find_read_key(DType dtype);

/// The keys of `count` elements that lie `stride` bytes apart, with the bits of `flip` inverted.
template <class Key>
using ReadKeys = void (*)(Key* keys, const std::byte* x, int64_t stride, int64_t count, Key flip);

/// `Key` is uint32_t or uint64_t. Null if the dtype is wider.
template <class Key>
ReadKeys<Key> find_read_keys(DType dtype);

}  // namespace opdock::cpu
