#include "simd/copy_tile.hpp"

#include <cstring>
#include <utility>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/copy_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/short_copy.hpp"
#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE void copy_elements(std::byte* target, TileStrides to, const std::byte* source,
                              TileStrides from, TileShape shape) {
  for (int64_t row = 0; row < shape.rows; ++row, target += to.row, source += from.row) {
    for (int64_t column = 0; column < shape.columns; ++column) {
      std::memcpy(target + column * to.column, source + column * from.column, sizeof(T));
    }
  }
}

// In these two a row has a vector's worth of elements or more, and the last vector may overlap.
template <class T>
HWY_INLINE void copy_row(T* target, const T* source, int64_t count) {
  constexpr int64_t long_row = 32 * lanes<T>;
  if (count >= long_row) {
    std::memcpy(target, source, count * sizeof(T));
    return;
  }
  const int64_t last = count - lanes<T>;
  for (int64_t i = 0; i < last; i += lanes<T>) Value<T>::load(source + i).store(target + i);
  Value<T>::load(source + last).store(target + last);
}

template <class T>
HWY_INLINE void fill_row(T* target, const T* source, int64_t count) {
  T element;
  std::memcpy(&element, source, sizeof(T));
  const Value<T> value(element);
  const int64_t last = count - lanes<T>;
  for (int64_t i = 0; i < last; i += lanes<T>) value.store(target + i);
  value.store(target + last);
}

#if HWY_TARGET != HWY_SCALAR
template <class T>
constexpr int64_t block_side = 16 / sizeof(T);

constexpr int64_t most_gathered = 4096;

/// Transposes one or two squares whose rows have 128 bits, by interleaving the upper and lower half
/// of the rows once for each bit of a row's index. Two lie side by side in the target.
template <class T, int squares>
HWY_INLINE void transpose_block(std::byte* target, int64_t target_stride, const std::byte* source,
                                int64_t source_stride) {
  constexpr int64_t side = block_side<T>;
  using Row = hn::FixedTag<T, squares * side>;
  const Row tag;
  const auto load = [&](int64_t i) HWY_ATTR {
    return hn::LoadU(hn::Full128<T>(), reinterpret_cast<const T*>(source + i * source_stride));
  };
  hn::Vec<Row> rows[side];
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; ++i) {
    if constexpr (squares == 1) {
      rows[i] = load(i);
    } else {
      rows[i] = hn::Combine(tag, load(side + i), load(i));
    }
  }
#pragma GCC unroll 4
  for (int64_t bit = 1; bit < side; bit *= 2) {
    hn::Vec<Row> mixed[side];
#pragma GCC unroll 8
    for (int64_t i = 0; i < side / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + side / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + side / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; ++i) {
    hn::StoreU(rows[i], tag, reinterpret_cast<T*>(target + i * target_stride));
  }
}

/// The target's rows and the source's columns are dense. The last blocks may overlap.
template <class T, int squares = 1>
HWY_INLINE void transpose(std::byte* target, TileStrides to, const std::byte* source,
                          TileStrides from, TileShape shape) {
  constexpr int64_t height = block_side<T>;
  constexpr int64_t width = squares * height;
  if constexpr (squares == 1 && sizeof(T) >= 4 && lanes<T> >= 2 * height) {
    if (shape.columns >= 2 * height) return transpose<T, 2>(target, to, source, from, shape);
  }
  for (int64_t next_row = 0; next_row < shape.rows; next_row += height) {
    const int64_t row = std::min(next_row, shape.rows - height);
    for (int64_t next_column = 0; next_column < shape.columns; next_column += width) {
      const int64_t column = std::min(next_column, shape.columns - width);
      transpose_block<T, squares>(target + row * to.row + column * to.column, to.row,
                                  source + row * from.row + column * from.column, from.column);
    }
  }
}

/// Dense columns that lie a multiple of 2 KiB apart share a set of the cache, and would evict each
/// other before a transpose had used their lines. So they are gathered first.
template <class T>
HWY_NOINLINE void transpose_gathered(std::byte* target, TileStrides to, const std::byte* source,
                                     TileStrides from, TileShape shape) {
  HWY_ALIGN T gathered[most_gathered];
  for (int64_t column = 0; column < shape.columns; ++column) {
    copy_row(gathered + column * shape.rows,
             reinterpret_cast<const T*>(source + column * from.column), shape.rows);
  }
  transpose<T>(target, to, reinterpret_cast<const std::byte*>(gathered),
               {from.row, shape.rows * from.row}, shape);
}

/// Three planes into pixels, which is how an image enters a convolutional model.
template <class T>
HWY_INLINE void interleave_three(T* target, const std::byte* source, int64_t plane_stride,
                                 int64_t count) {
  for (int64_t next = 0; next < count; next += lanes<T>) {
    const int64_t i = std::min(next, count - lanes<T>);
    const auto plane = [&](int64_t index) HWY_ATTR {
      return hn::LoadU(Tag<T>(), reinterpret_cast<const T*>(source + index * plane_stride) + i);
    };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), Tag<T>(), target + 3 * i);
  }
}

/// The other way, which is how a decoded photo becomes a model's input.
template <class T>
HWY_INLINE void deinterleave_three(std::byte* target, int64_t plane_stride, const T* source,
                                   int64_t count) {
  for (int64_t next = 0; next < count; next += lanes<T>) {
    const int64_t i = std::min(next, count - lanes<T>);
    hn::Vec<Tag<T>> planes[3];
    hn::LoadInterleaved3(Tag<T>(), source + 3 * i, planes[0], planes[1], planes[2]);
#pragma GCC unroll 3
    for (int64_t index = 0; index < 3; ++index)
      hn::StoreU(planes[index], Tag<T>(), reinterpret_cast<T*>(target + index * plane_stride) + i);
  }
}

/// The same for two planes.
template <class T>
HWY_INLINE void deinterleave_two(std::byte* target, int64_t plane_stride, const T* source,
                                 int64_t count) {
  for (int64_t next = 0; next < count; next += lanes<T>) {
    const int64_t i = std::min(next, count - lanes<T>);
    const auto lower = hn::LoadU(Tag<T>(), source + 2 * i);
    const auto upper = hn::LoadU(Tag<T>(), source + 2 * i + lanes<T>);
    hn::StoreU(hn::ConcatEven(Tag<T>(), upper, lower), Tag<T>(), reinterpret_cast<T*>(target) + i);
    hn::StoreU(hn::ConcatOdd(Tag<T>(), upper, lower), Tag<T>(),
               reinterpret_cast<T*>(target + plane_stride) + i);
  }
}
#endif

template <class T>
void copy_tile(std::byte* target, TileStrides to, const std::byte* source, TileStrides from,
               TileShape shape) {
  constexpr int64_t size = sizeof(T);
  if (shape.rows > 1 && (shape.columns == 1 || (to.column != size && to.row == size))) {
    std::swap(to.row, to.column);
    std::swap(from.row, from.column);
    std::swap(shape.rows, shape.columns);
  }
  if (to.column == size && shape.columns >= lanes<T> && (from.column == size || from.column == 0)) {
    for (int64_t row = 0; row < shape.rows; ++row, target += to.row, source += from.row) {
      if (from.column == 0) {
        fill_row(reinterpret_cast<T*>(target), reinterpret_cast<const T*>(source), shape.columns);
      } else {
        copy_row(reinterpret_cast<T*>(target), reinterpret_cast<const T*>(source), shape.columns);
      }
    }
    return;
  }
#if HWY_TARGET != HWY_SCALAR
  if (to.column == size && from.row == size &&
      std::min(shape.rows, shape.columns) >= block_side<T>) {
    if (from.column % 2048 == 0 && shape.columns > 16 && shape.rows >= lanes<T> &&
        shape.size() <= most_gathered) {
      transpose_gathered<T>(target, to, source, from, shape);
    } else {
      transpose<T>(target, to, source, from, shape);
    }
    return;
  }
  if constexpr (size == 4 || size == 1) {
    if (shape.columns == 3 && to.column == size && to.row == 3 * size && from.row == size &&
        shape.rows >= lanes<T>) {
      interleave_three(reinterpret_cast<T*>(target), source, from.column, shape.rows);
      return;
    }
    if (to.column == size && from.row == size && from.column == shape.rows * size &&
        shape.columns >= lanes<T>) {
      const auto* pixels = reinterpret_cast<const T*>(source);
      if (shape.rows == 3) return deinterleave_three(target, to.row, pixels, shape.columns);
      if (shape.rows == 2) return deinterleave_two(target, to.row, pixels, shape.columns);
    }
  }
#endif
  static_assert(lanes<T> * size <= longest_short_copy);
  if (to.column == size && from.column == size && shape.columns != 0) {
    for (int64_t row = 0; row < shape.rows; ++row, target += to.row, source += from.row)
      copy_short(target, source, shape.columns * size);
    return;
  }
  copy_elements<T>(target, to, source, from, shape);
}

CopyTile copy_tile_for(size_t element_size) {
  switch (element_size) {
    case 1: return copy_tile<uint8_t>;
    case 2: return copy_tile<uint16_t>;
    case 4: return copy_tile<uint32_t>;
    default: return copy_tile<uint64_t>;
  }
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(copy_tile_for);

CopyTile find_copy_tile(size_t element_size) {
  return OPDOCK_CPU_DISPATCH(copy_tile_for)(element_size);
}

}  // namespace opdock::cpu
#endif
