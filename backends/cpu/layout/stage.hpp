// Note [Staging]
// Inner loops see only dense elements of a dtype that the processor computes in. A tile of an
// operand that is gapped, transposed, broadcast, f16 or bf16 passes through a buffer in the first
// level cache on its way in or out. So each loop is compiled once, whatever the layouts.
#pragma once

#include <cstddef>
#include <opdock/dtype.hpp>

#include "simd/copy_tile.hpp"
#include "simd/loop.hpp"
#include "simd/tile.hpp"

namespace opdock::cpu {

/// The dtype in which elements of `stored` are computed.
constexpr DType computed_dtype(DType stored) { return is_half(stored) ? DType::f32 : stored; }

template <class Stored>
using Computed = std::conditional_t<Half<Stored>, float, Stored>;

/// The room that an element needs in a buffer. A half is there twice, widened and as stored.
inline constexpr int64_t staged_element_bytes = 8;

template <int64_t capacity>
struct alignas(64) StageBuffer {
  std::byte bytes[capacity * staged_element_bytes];
};

/// The way between the tiles of one operand and their dense, computed form.
class Stage {
 public:
  Stage() = default;
  Stage(DType stored, TileStrides strides);

  /// Whether a tile is in that form as it lies.
  bool is_direct(TileShape shape) const { return widen_ == nullptr && is_dense(shape); }

  /// The elements of the tile at `source`: there, or in `buffer`.
  const void* read(const std::byte* source, TileShape shape, std::byte* buffer) const {
    if (is_direct(shape)) return source;
    load(buffer, source, shape);
    return buffer;
  }

  /// Where to compute the tile at `target`. Call `write` afterwards.
  void* place_for(std::byte* target, TileShape shape, std::byte* buffer) const {
    return is_direct(shape) ? target : buffer;
  }
  void write(std::byte* target, TileShape shape, std::byte* buffer) const {
    if (!is_direct(shape)) store(target, buffer, shape);
  }

  /// These two copy even a direct tile.
  void load(std::byte* buffer, const std::byte* source, TileShape shape) const;
  void store(std::byte* target, std::byte* buffer, TileShape shape) const;

 private:
  bool is_dense(TileShape shape) const {
    return (strides_.column == size_ || shape.columns == 1) &&
           (strides_.row == shape.columns * size_ || shape.rows == 1);
  }
  TileStrides dense_strides(TileShape shape) const { return {shape.columns * size_, size_}; }

  TileStrides strides_;
  int64_t size_ = 0;
  CopyTile copy_tile_ = nullptr;
  Loop widen_ = nullptr;
  Loop narrow_ = nullptr;
};

}  // namespace opdock::cpu
