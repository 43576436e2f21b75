// Finds kernel launches: `kernel<<<grid, block>>>(arguments)`.
#pragma once

#include "source.hpp"

namespace opdock::hipify {

struct Launch {
  /// The first of the three tokens of `<<<`, and of `>>>`.
  int open;
  int close;
};

/// Reports an error for a `<<<` that is never closed, where `is_compiled` holds for it.
std::vector<Launch> find_launches(Source& source, const std::vector<bool>& is_compiled);

/// Those of the launches that stand in the body of a `__global__` or `__device__` function.
std::vector<Launch> find_device_launches(const Source& source, const std::vector<Launch>& launches);

/// The first token of the expression that names the kernel. A macro may hold a launch without one.
std::optional<int> find_kernel(const Source& source, const Launch& launch);

}  // namespace opdock::hipify
