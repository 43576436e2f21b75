// See c/settings.h.
#pragma once

#include <opdock/c/settings.h>

#include <opdock/cpp/handle.hpp>
#include <string>

namespace opdock {

enum class Fallback : od_fallback {
  inherit = OD_FALLBACK_DEFAULT,
  allow = OD_FALLBACK_ALLOW,
  warn = OD_FALLBACK_WARN,
  error = OD_FALLBACK_ERROR,
};

inline void set_fallback(Fallback fallback) {
  check(od_set_fallback(static_cast<od_fallback>(fallback)));
}
inline void set_threads(uint32_t threads) { od_set_threads(threads); }
inline uint32_t threads() { return od_threads(); }

/// What a kernel's range covers on a device with streams.
enum class TraceTiming : uint8_t { queueing = 0, work = OD_TRACE_WAIT };

inline void start_trace(TraceTiming timing = TraceTiming::queueing) {
  od_trace_start(static_cast<uint32_t>(timing));
}
inline std::string stop_trace() {
  return detail::take_string(detail::result_of<char*>(od_trace_stop));
}

}  // namespace opdock
