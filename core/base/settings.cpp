#include "base/settings.hpp"

#include <thread>

#include "base/status.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace opdock::core {
namespace {

// Enough for any machine, and few enough that a typing slip cannot exhaust the system.
constexpr uint32_t most_threads = 1024;

uint32_t usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

uint32_t processors() {
  static const uint32_t count = usable_processors();
  return count;
}

thread_local od_settings thread_settings{};

}  // namespace

uint32_t resolve_threads(uint32_t threads) {
  if (threads == 0) threads = thread_settings.threads;
  if (threads != 0) return std::min(threads, most_threads);
  if (process_threads.load(std::memory_order_relaxed) == 0)
    process_threads.compare_exchange_strong(threads, std::min(processors(), most_threads));
  return process_threads.load(std::memory_order_relaxed);
}

od_fallback resolve_fallback(od_fallback fallback) {
  if (fallback > OD_FALLBACK_ERROR)
    refuse("{} is no fallback policy; pass an OD_FALLBACK_ constant", fallback);
  if (fallback == OD_FALLBACK_DEFAULT) fallback = thread_settings.fallback;
  return fallback != OD_FALLBACK_DEFAULT ? fallback
                                         : process_fallback.load(std::memory_order_relaxed);
}

}  // namespace opdock::core

using namespace opdock::core;

const char* od_version() { return OPDOCK_VERSION; }

uint32_t od_abi_minor() { return OD_ABI_MINOR; }

void od_set_threads(uint32_t threads) {
  process_threads = resolve_threads(threads != 0 ? threads : processors());
}

uint32_t od_threads() { return resolve_threads(); }

od_status* od_set_fallback(od_fallback fallback) {
  return guard([&] {
    process_fallback = fallback == OD_FALLBACK_DEFAULT ? od_fallback{OD_FALLBACK_WARN}
                                                       : resolve_fallback(fallback);
  });
}

od_status* od_set_thread_settings(const od_settings* settings, od_settings* previous) {
  return guard([&] {
    const od_settings wanted =
        settings != nullptr ? read_sized(settings, sizeof(uint32_t), "od_settings") : od_settings{};
    resolve_fallback(wanted.fallback);
    if (previous != nullptr) {
      read_sized(previous, OD_SIZE_THROUGH(od_settings, fallback),
                 "the od_settings for the previous ones");
      previous->threads = thread_settings.threads;
      previous->fallback = thread_settings.fallback;
    }
    thread_settings = wanted;
    // A store in each call would have the threads fight over the cache line.
    if (!threads_have_settings.load(std::memory_order_relaxed)) threads_have_settings = true;
  });
}
