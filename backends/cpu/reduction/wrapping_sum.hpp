// A running sum of 64-bit integers, with the members that FloatSum has.
#pragma once

#include <cstdint>

namespace opdock::cpu {

struct WrappingSum {
  uint64_t sum = 0;

  void absorb(uint64_t term) { sum += term; }
  uint64_t total() const { return sum; }
};

}  // namespace opdock::cpu
