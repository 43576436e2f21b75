#include "layout/tiling.hpp"

#include <cmath>
#include <optional>

namespace opdock::cpu {
namespace {

/// The axis along which an operand's elements lie closest, if some operand's is not `columns`.
std::optional<size_t> crossing_axis(const Axes& axes, const Axis& columns) {
  for (size_t operand = 1; operand < max_operands; ++operand) {
    std::optional<size_t> closest;
    int64_t least = columns.strides[operand];
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const int64_t stride = axes[axis].strides[operand];
      if (stride != 0 && stride < least) {
        closest = axis;
        least = stride;
      }
    }
    if (closest) return closest;
  }
  return std::nullopt;
}

}  // namespace

Tiling::Tiling(Axes axes, int64_t capacity) {
  sort_by_stride(axes, 0);
  planes_ = LoopNest(axes);
  if (planes_.size() == 0) {
    columns_.extent = 0;
    return;
  }
  columns_ = planes_.take_innermost();
  int64_t width = capacity;
  if (const auto crossing = crossing_axis(planes_.axes(), columns_)) {
    rows_ = planes_.take(*crossing);
    width /= std::min(rows_.extent, static_cast<int64_t>(std::sqrt(capacity)));
  } else {
    rows_ = planes_.take_innermost();
  }
  // Tiny tiles would cost more than going through the memory once for each of their rows.
  constexpr int64_t tiny = 16;
  if (!planes_.axes().empty() && rows_.extent * columns_.extent < tiny &&
      planes_.axes().back().extent > tiny) {
    Axes others = planes_.axes();
    std::swap(rows_, others.back());
    planes_ = LoopNest(others);
  }
  tile_.columns = std::min(columns_.extent, width);
  tile_.rows = std::min(rows_.extent, capacity / tile_.columns);
  down_ = ceil_div(rows_.extent, tile_.rows);
  across_ = ceil_div(columns_.extent, tile_.columns);
  tile_count_ = planes_.size() * down_ * across_;
}

}  // namespace opdock::cpu
