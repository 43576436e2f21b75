// Loops over the elements of several operands at once, planned without regard to their dtypes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <opdock/sdk/kernel.hpp>
#include <vector>

namespace opdock::sdk {

inline constexpr size_t max_operands = 5;

/// One number of bytes for each operand.
using Offsets = std::array<int64_t, max_operands>;

struct Axis {
  int64_t extent = 1;
  Offsets strides{};
};

/// Outermost first.
using Axes = std::vector<Axis>;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

inline void advance(Offsets& offsets, const Axis& axis, int64_t steps) {
  for (size_t i = 0; i < max_operands; ++i) offsets[i] += steps * axis.strides[i];
}

inline int64_t element_size(Operand operand) {
  return static_cast<int64_t>(size_of(operand.dtype()));
}

/// 0 along an extent of 1, where an operand's stride may be anything.
inline int64_t byte_stride(Operand operand, int64_t axis) {
  // Without elements there may be no memory to step through.
  const bool stays = operand.extent(axis) == 1 || operand.element_count() == 0;
  return stays ? 0 : operand.stride(axis) * element_size(operand);
}

/// The axes of `shape`. An operand is aligned with its end, and stays put along an axis that it
/// lacks or where its extent is 1. An absent one stays put along all.
inline Axes axes_of(Ints shape, List<Operand> operands) {
  Axes axes(shape.size());
  const int64_t rank = std::ssize(shape);
  for (int64_t axis = 0; axis < rank; ++axis) {
    Axis& made = axes[static_cast<size_t>(axis)];
    made.extent = shape[static_cast<size_t>(axis)];
    for (size_t i = 0; i < operands.size(); ++i) {
      const Operand operand = operands[i];
      if (operand && rank - axis <= operand.rank()) {
        made.strides.at(i) = byte_stride(operand, axis - rank);
      }
    }
  }
  return axes;
}

/// Stable, and without the buffer that std::stable_sort allocates.
template <class T, class Key>
void sort_descending(std::vector<T>& items, Key key) {
  const auto precedes = [&](const T& a, const T& b) { return key(a) > key(b); };
  for (auto next = items.begin(); next != items.end(); ++next) {
    std::rotate(std::upper_bound(items.begin(), next, *next, precedes), next, next + 1);
  }
}

/// Puts the axes in the memory order of one operand. Those that it stays put along come first.
inline void sort_by_stride(Axes& axes, size_t operand) {
  // A stride of 0 wraps to the largest key.
  sort_descending(
      axes, [&](const Axis& axis) { return static_cast<uint64_t>(axis.strides[operand]) - 1; });
}

/// Dense strides for `shape`, in the memory order that `model` has.
inline std::vector<int64_t> strides_like(Ints shape, Operand model) {
  // Only the axes that the model moves along trade places.
  std::vector<int64_t> places;
  for (int64_t axis = 0; axis < model.rank(); ++axis) {
    if (model.extent(axis) != 1 && model.stride(axis) != 0) places.push_back(axis);
  }
  std::vector<int64_t> sorted = places;
  sort_descending(sorted, [&](int64_t axis) { return model.stride(axis); });
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), size_t{0});
  for (size_t i = 0; i < places.size(); ++i)
    order[static_cast<size_t>(places[i])] = static_cast<size_t>(sorted[i]);

  std::vector<int64_t> strides(shape.size());
  int64_t step = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = step;
    step *= shape[order[i]];
  }
  return strides;
}

/// Gives a free output these strides, and tells `axes`, where it is operand 0.
inline void choose_output_strides(Preparation& preparation, Operand out, Ints strides, Axes& axes) {
  preparation.request_strides(out, strides);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis].strides[0] = strides[axis] * element_size(out);
  }
}

/// The fewest loops that visit the same places, in the same order, as a list of axes.
class LoopNest {
 public:
  LoopNest() = default;
  explicit LoopNest(const Axes& axes) {
    for (const Axis& axis : axes) {
      if (axis.extent == 1) continue;
      Offsets span{};
      advance(span, axis, axis.extent);
      if (!axes_.empty() && axes_.back().strides == span) {
        axes_.back() = {axes_.back().extent * axis.extent, axis.strides};
      } else {
        axes_.push_back(axis);
      }
    }
  }

  const Axes& axes() const { return axes_; }
  int64_t size() const {
    int64_t size = 1;
    for (const Axis& axis : axes_) size *= axis.extent;
    return size;
  }

  /// Where step number `index` is.
  Offsets at(int64_t index) const {
    Offsets offsets{};
    for (size_t axis = axes_.size(); index != 0 && axis-- > 1;) {
      advance(offsets, axes_[axis], index % axes_[axis].extent);
      index /= axes_[axis].extent;
    }
    if (index != 0) advance(offsets, axes_[0], index);
    return offsets;
  }

  /// Removes a loop, for the caller to run.
  Axis take(size_t axis) {
    const Axis taken = axes_[axis];
    axes_.erase(axes_.begin() + static_cast<ptrdiff_t>(axis));
    return taken;
  }
  /// With no loop left, gives one of a single step.
  Axis take_innermost() { return axes_.empty() ? Axis{} : take(axes_.size() - 1); }

 private:
  Axes axes_;
};

}  // namespace opdock::sdk
