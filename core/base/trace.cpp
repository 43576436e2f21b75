#include "base/trace.hpp"

#include <opdock/c/settings.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/process.hpp"
#include "base/status.hpp"

namespace opdock::core::trace {
namespace {

using Clock = std::chrono::steady_clock;

struct Range {
  const char* category;
  std::string name;
  Details details;
  uint32_t thread;
  Clock::time_point start;
  Clock::time_point stop;
};

struct Recording {
  ForkSafeMutex mutex;
  Clock::time_point start;
  std::vector<Range> ranges;
};

struct Thread {
  static inline std::atomic<uint32_t> count = 0;
  uint32_t number = ++count;
  std::vector<Range> open;
};

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Not as a tree of nlohmann's, which leaks or ends the process if an allocation fails.
std::string to_json(const std::vector<Range>& ranges, Clock::time_point origin) {
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  std::string text = R"({"otherData":{"version":1},"traceEvents":[)";
  for (const Range& range : ranges) {
    if (text.back() != '[') text += ',';
    text += fmt::format(
        R"({{"name":{},"cat":"{}","ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{)",
        json_string(range.name), range.category, range.thread, microseconds(range.start - origin),
        microseconds(range.stop - range.start));
    for (const auto& [key, value] : range.details) {
      if (text.back() != '{') text += ',';
      text += fmt::format("{}:{}", json_string(key), json_string(value));
    }
    text += "}}";
  }
  return text + "]}";
}

}  // namespace

void begin(const char* category, std::string name, Details details) {
  Thread* thread = per_thread<Thread>();
  if (!is_on() || thread == nullptr) return;
  thread->open.push_back({category, std::move(name), std::move(details), thread->number, {}, {}});
  thread->open.back().start = Clock::now();
}

void end() {
  Thread* thread = per_thread<Thread>();
  if (thread == nullptr || thread->open.empty()) return;
  thread->open.back().stop = Clock::now();
  Range range = std::move(thread->open.back());
  thread->open.pop_back();
  Recording& state = immortal<Recording>();
  const std::lock_guard lock(state.mutex);
  if (is_on() && range.start >= state.start) state.ranges.push_back(std::move(range));
}

}  // namespace opdock::core::trace

using namespace opdock::core;

void od_trace_start(uint32_t flags) {
  auto& state = immortal<trace::Recording>();
  const std::lock_guard lock(state.mutex);
  state.ranges.clear();
  state.start = trace::Clock::now();
  trace::waits = (flags & OD_TRACE_WAIT) != 0;
  trace::recording = true;
}

od_status* od_trace_stop(char** json) {
  return guard([&] {
    char*& result = required(json, "od_trace_stop: json");
    auto& state = immortal<trace::Recording>();
    const std::lock_guard lock(state.mutex);
    trace::recording = false;
    result = hand_over(trace::to_json(state.ranges, state.start));
    state.ranges = std::vector<trace::Range>();
  });
}
