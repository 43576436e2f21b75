#include "window/window.hpp"

#include <algorithm>

namespace opdock::cpu {

std::vector<int64_t> channels_last_strides(Ints shape) {
  std::vector<int64_t> moved = shape.to_vector();
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  std::vector<int64_t> strides = row_major_strides(moved);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

}  // namespace opdock::cpu
