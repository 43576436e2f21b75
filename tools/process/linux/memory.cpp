#include "process/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

// Only there under a sanitizer, whose allocator mallinfo2 cannot see.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes();

namespace opdock::tools {

std::shared_ptr<void> map_before_a_gap(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (bytes + page - 1) / page * page;
  void* start = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  const std::shared_ptr<void> whole(start,
                                    [size = usable + page](void* used) { munmap(used, size); });
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) return nullptr;
  return {whole, static_cast<std::byte*>(start) + usable - bytes};
}

std::array<int64_t, 2> bytes_in_use() {
  // A sanitizer holds freed memory back, so its address space says nothing.
  if (__sanitizer_get_current_allocated_bytes != nullptr)
    return {static_cast<int64_t>(__sanitizer_get_current_allocated_bytes()), 0};
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd), pages * sysconf(_SC_PAGESIZE)};
}

void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

}  // namespace opdock::tools
