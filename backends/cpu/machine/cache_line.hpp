// Sizes that keep the parts of a workspace aligned, and those of different threads apart.
#pragma once

#include <cstdint>

namespace opdock::cpu {

/// Rounds up.
constexpr int64_t in_whole_cache_lines(int64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace opdock::cpu
