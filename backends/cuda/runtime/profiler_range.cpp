// For hip and gpusim, which make no ranges. NVIDIA's build has nvidia/nvtx_range.cpp instead.
#include "runtime/profiler_range.hpp"

namespace opdock::gpu {

void ProfilerRange::begin(const char* /*name*/) {}

void ProfilerRange::end() {}

}  // namespace opdock::gpu
