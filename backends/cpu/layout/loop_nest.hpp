// Loops over the elements of several operands at once, planned without regard to their dtypes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <opdock/sdk/kernel.hpp>
#include <vector>

namespace opdock::cpu {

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

inline int64_t element_size(sdk::Operand operand) {
  return static_cast<int64_t>(size_of(operand.dtype()));
}

/// 0 along an extent of 1, where an operand's stride may be anything.
inline int64_t byte_stride(sdk::Operand operand, int64_t axis) {
  return operand.extent(axis) == 1 ? 0 : operand.stride(axis) * element_size(operand);
}

/// The axes of `shape`. An operand is aligned with its end, and stays put along an axis that it
/// lacks or where its extent is 1. An absent one stays put along all.
Axes axes_of(Ints shape, List<sdk::Operand> operands);

/// Puts the axes in the memory order of one operand. Those that it stays put along come first.
void sort_by_stride(Axes& axes, size_t operand);

/// Dense strides for `shape`, in the memory order that `model` has.
std::vector<int64_t> strides_like(Ints shape, sdk::Operand model);

/// Gives a free output these strides, and tells `axes`, where it is operand 0.
void choose_output_strides(sdk::Preparation& preparation, sdk::Operand out, Ints strides,
                           Axes& axes);

/// The fewest loops that visit the same places, in the same order, as a list of axes.
class LoopNest {
 public:
  LoopNest() = default;
  explicit LoopNest(const Axes& axes);

  const Axes& axes() const { return axes_; }
  int64_t size() const;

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
  Axis take(size_t axis);
  /// With no loop left, gives one of a single step.
  Axis take_innermost() { return axes_.empty() ? Axis{} : take(axes_.size() - 1); }

 private:
  Axes axes_;
};

}  // namespace opdock::cpu
