#include "base/settings.hpp"

#include <cstdio>
#include <set>

#include "base/process.hpp"
#include "base/status.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace opdock::core {
namespace {

// Enough for any machine, and few enough that a typing slip cannot exhaust the system.
constexpr uint32_t most_threads = 1024;

std::atomic<uint32_t> chosen_threads = 0;
std::atomic<od_fallback> chosen_fallback = OD_FALLBACK_WARN;

struct Log {
  ForkSafeMutex mutex;
  od_log_handler* handler = nullptr;
  void* context = nullptr;
  std::set<std::string> warned;
};

uint32_t usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

}  // namespace

uint32_t resolve_threads(uint32_t threads) {
  static const uint32_t processors = usable_processors();
  if (threads == 0) threads = chosen_threads.load(std::memory_order_relaxed);
  return std::min(threads != 0 ? threads : processors, most_threads);
}

od_fallback resolve_fallback(od_fallback fallback) {
  if (fallback > OD_FALLBACK_ERROR)
    refuse("{} is no fallback policy; pass an OD_FALLBACK_ constant", fallback);
  return fallback != OD_FALLBACK_DEFAULT ? fallback
                                         : chosen_fallback.load(std::memory_order_relaxed);
}

bool log(od_log_level level, const char* message) {
  Log& state = immortal<Log>();
  std::unique_lock lock(state.mutex);
  od_log_handler* const handler = state.handler;
  void* const context = state.context;
  lock.unlock();
  if (handler != nullptr) handler(context, level, message);
  return handler != nullptr;
}

void warn_once(const std::string& topic, const std::string& message) {
  {
    const std::lock_guard lock(immortal<Log>().mutex);
    if (!immortal<Log>().warned.insert(topic).second) return;
  }
  if (!log(OD_LOG_WARNING, message.c_str()))
    std::fprintf(stderr, "opdock: warning: %s\n", message.c_str());
}

}  // namespace opdock::core

using namespace opdock::core;

const char* od_version() { return OPDOCK_VERSION; }

void od_set_threads(uint32_t threads) { chosen_threads = threads; }

uint32_t od_threads() { return resolve_threads(); }

od_status* od_set_fallback(od_fallback fallback) {
  return guard([&] {
    chosen_fallback = fallback == OD_FALLBACK_DEFAULT ? od_fallback{OD_FALLBACK_WARN}
                                                      : resolve_fallback(fallback);
  });
}

void od_set_log_handler(od_log_handler* handler, void* context) {
  Log& state = immortal<Log>();
  const std::lock_guard lock(state.mutex);
  state.handler = handler;
  state.context = context;
}
