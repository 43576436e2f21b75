// The process-wide defaults for threads and fallback. c/settings.h is their public face.
#pragma once

#include <opdock/c/settings.h>

#include <atomic>

namespace opdock::core {

/// Replaces 0 by the process's budget.
uint32_t resolve_threads(uint32_t threads = 0);
/// Refuses an unknown policy, and replaces OD_FALLBACK_DEFAULT by the process's.
od_fallback resolve_fallback(od_fallback fallback = OD_FALLBACK_DEFAULT);

/// The process's own. The budget is 0 until it is first resolved.
inline std::atomic<uint32_t> process_threads = 0;
inline std::atomic<od_fallback> process_fallback = OD_FALLBACK_WARN;

}  // namespace opdock::core
