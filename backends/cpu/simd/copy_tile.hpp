// Copies a rectangle of elements between any two pairs of strides.
#pragma once

#include <cstddef>

#include "simd/tile.hpp"

namespace opdock::cpu {

/// The two rectangles must not overlap.
using CopyTile = void (*)(std::byte* target, TileStrides target_strides, const std::byte* source,
                          TileStrides source_strides, TileShape shape);

CopyTile find_copy_tile(size_t element_size);

}  // namespace opdock::cpu
