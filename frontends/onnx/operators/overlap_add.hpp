// Adds overlapping blocks into an image, as sums of slices that are read where they lie.
#pragma once

#include "operators/image.hpp"

namespace opdock::onnx {

/// Whether `overlap_add` takes the window. Its calls grow with the square of the blocks that
/// overlap.
bool suits_overlap_add(const WindowSettings& window, Ints image);

/// From [planes, taps..., blocks...] of numbers to [planes, image...].
Tensor overlap_add(const NodeCall& call, Tensor columns, const WindowSettings& window, Ints image);

}  // namespace opdock::onnx
