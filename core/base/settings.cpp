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

}  // namespace

uint32_t resolve_threads(uint32_t threads) {
  if (threads != 0) return std::min(threads, most_threads);
  if (process_threads.load(std::memory_order_relaxed) == 0)
    process_threads.compare_exchange_strong(threads, std::min(processors(), most_threads));
  return process_threads.load(std::memory_order_relaxed);
}

od_fallback resolve_fallback(od_fallback fallback) {
  if (fallback > OD_FALLBACK_ERROR)
    refuse("{} is no fallback policy; pass an OD_FALLBACK_ constant", fallback);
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
