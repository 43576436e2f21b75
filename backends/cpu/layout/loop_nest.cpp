#include "layout/loop_nest.hpp"

#include <algorithm>
#include <numeric>

namespace opdock::cpu {
namespace {

/// Stable, and without the buffer that std::stable_sort allocates.
template <class T, class Key>
void sort_descending(std::vector<T>& items, Key key) {
  const auto precedes = [&](const T& a, const T& b) { return key(a) > key(b); };
  for (auto next = items.begin(); next != items.end(); ++next) {
    std::rotate(std::upper_bound(items.begin(), next, *next, precedes), next, next + 1);
  }
}

}  // namespace

Axes axes_of(Ints shape, List<sdk::Operand> operands) {
  Axes axes(shape.size());
  const int64_t rank = std::ssize(shape);
  for (int64_t axis = 0; axis < rank; ++axis) {
    axes[axis].extent = shape[axis];
    for (size_t i = 0; i < operands.size(); ++i) {
      const sdk::Operand operand = operands[i];
      if (operand && rank - axis <= operand.rank()) {
        axes[axis].strides.at(i) = byte_stride(operand, axis - rank);
      }
    }
  }
  return axes;
}

void sort_by_stride(Axes& axes, size_t operand) {
  // A stride of 0 wraps to the largest key.
  sort_descending(
      axes, [&](const Axis& axis) { return static_cast<uint64_t>(axis.strides[operand]) - 1; });
}

std::vector<int64_t> strides_like(Ints shape, sdk::Operand model) {
  // Only the axes that the model moves along trade places.
  std::vector<int64_t> places;
  for (int64_t axis = 0; axis < model.rank(); ++axis) {
    if (model.extent(axis) != 1 && model.stride(axis) != 0) places.push_back(axis);
  }
  std::vector<int64_t> sorted = places;
  sort_descending(sorted, [&](int64_t axis) { return model.stride(axis); });
  std::vector<int64_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];

  std::vector<int64_t> strides(shape.size());
  int64_t step = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = step;
    step *= shape[order[i]];
  }
  return strides;
}

void choose_output_strides(sdk::Preparation& preparation, sdk::Operand out, Ints strides,
                           Axes& axes) {
  preparation.request_strides(out, strides);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis].strides[0] = strides[axis] * element_size(out);
  }
}

LoopNest::LoopNest(const Axes& axes) {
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

int64_t LoopNest::size() const {
  int64_t size = 1;
  for (const Axis& axis : axes_) size *= axis.extent;
  return size;
}

Axis LoopNest::take(size_t axis) {
  const Axis taken = axes_[axis];
  axes_.erase(axes_.begin() + static_cast<ptrdiff_t>(axis));
  return taken;
}

}  // namespace opdock::cpu
