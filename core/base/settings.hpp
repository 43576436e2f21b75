// The process-wide defaults and the log. c/settings.h is their public face.
#pragma once

#include <opdock/c/settings.h>

#include <atomic>
#include <string>

namespace opdock::core {

/// Replaces 0 by the process's budget.
uint32_t resolve_threads(uint32_t threads = 0);
/// Refuses an unknown policy, and replaces OD_FALLBACK_DEFAULT by the process's.
od_fallback resolve_fallback(od_fallback fallback = OD_FALLBACK_DEFAULT);

/// The process's own. The budget is 0 until it is first resolved.
inline std::atomic<uint32_t> process_threads = 0;
inline std::atomic<od_fallback> process_fallback = OD_FALLBACK_WARN;

/// False if no handler took the message.
bool log(od_log_level level, const char* message);
/// The one message that the library prints itself, and only the first time for each `topic`.
void warn_once(const std::string& topic, const std::string& message);

}  // namespace opdock::core
