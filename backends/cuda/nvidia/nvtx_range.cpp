// NVTX is only headers. Until a profiler attaches itself, each of its calls is one branch.
#include <nvtx3/nvToolsExt.h>

#include "runtime/profiler_range.hpp"

namespace opdock::gpu {

void ProfilerRange::begin(const char* name) { nvtxRangePushA(name); }

void ProfilerRange::end() { nvtxRangePop(); }

}  // namespace opdock::gpu
