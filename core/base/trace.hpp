// Timed ranges for od_trace_start. While that is off, a range costs one branch.
#pragma once

#include <atomic>
#include <string>
#include <utility>
#include <vector>

namespace opdock::core::trace {

inline std::atomic<bool> recording = false;
/// See OD_TRACE_WAIT.
inline std::atomic<bool> waits = false;

inline bool is_on() { return recording.load(std::memory_order_relaxed); }

using Details = std::vector<std::pair<const char*, std::string>>;

/// Ranges nest, and end on the thread that began them.
void begin(const char* category, std::string name, Details details = {});
void end();

}  // namespace opdock::core::trace
