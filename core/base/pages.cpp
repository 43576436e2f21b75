#include "base/pages.hpp"

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace opdock::core {

// A failure only leaves the pages where they are.
void drop_pages(const void* start, uint64_t bytes) noexcept {
  if (bytes == 0) return;
  auto* first = static_cast<char*>(const_cast<void*>(start));
#ifdef _WIN32
  // Unlocking pages that are not locked removes them from the working set.
  VirtualUnlock(first, bytes);
#else
  const uint64_t lead =
      reinterpret_cast<uintptr_t>(first) % static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  madvise(first - lead, lead + bytes, MADV_DONTNEED);
#endif
}

}  // namespace opdock::core
