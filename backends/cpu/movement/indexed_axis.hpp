// The axis that the indices of gather, take and scatter choose along.
#pragma once

#include <cstddef>
#include <cstring>
#include <opdock/error.hpp>
#include <string>

namespace opdock::cpu {

struct IndexedAxis {
  int64_t extent;
  int64_t stride;

  int64_t offset_of(const std::byte* place) const {
    int64_t index = 0;
    std::memcpy(&index, place, sizeof(index));
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(extent)) [[likely]]
      return index * stride;
    if (index < -extent || index >= 0) refuse(index, extent);
    return (index + extent) * stride;
  }

  /// Static, so that an axis can stay in registers.
  [[noreturn]] static void refuse(int64_t index, int64_t extent) {
    throw Error(OD_OUT_OF_RANGE, "the index " + std::to_string(index) +
                                     " is out of range for an axis of " + std::to_string(extent));
  }
};

}  // namespace opdock::cpu
