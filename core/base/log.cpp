#include "base/log.hpp"

#include <cstdio>
#include <set>

#include "base/process.hpp"

namespace opdock::core {
namespace {

struct Log {
  ForkSafeMutex mutex;
  od_log_handler* handler = nullptr;
  void* context = nullptr;
  std::set<std::string> warned;
};

}  // namespace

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

void od_set_log_handler(od_log_handler* handler, void* context) {
  Log& state = immortal<Log>();
  const std::lock_guard lock(state.mutex);
  state.handler = handler;
  state.context = context;
}
