// A half-open range of rows, panels or terms.
#pragma once

#include <algorithm>

#include "layout/loop_nest.hpp"

namespace opdock::cpu {

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  /// One of `count` nearly equal parts, which start at multiples of `grain`.
  Range part(int64_t index, int64_t count, int64_t grain = 1) const {
    const int64_t grains = ceil_div(size(), grain);
    return {std::min(end, begin + grains * index / count * grain),
            std::min(end, begin + grains * (index + 1) / count * grain)};
  }
};

}  // namespace opdock::cpu
