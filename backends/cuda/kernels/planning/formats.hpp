// The two dense formats of images and of their filters: channels first, and channels last.
#pragma once

#include <algorithm>
#include <opdock/sdk/invocation.hpp>

namespace opdock::gpu {

inline std::vector<int64_t> dense_strides(Ints shape, bool channels_last) {
  if (!channels_last) return row_major_strides(shape);
  std::vector<int64_t> moved = shape.to_vector();
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  std::vector<int64_t> strides = row_major_strides(moved);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

/// Whether the operand has these strides, wherever it has more than one element.
inline bool walks_by(sdk::Operand operand, Ints strides) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.extent(axis) != 1 && operand.stride(axis) != strides[axis]) return false;
  }
  return true;
}

inline bool has_format(sdk::Operand operand, bool channels_last) {
  return walks_by(operand, dense_strides(operand.shape(), channels_last));
}

}  // namespace opdock::gpu
