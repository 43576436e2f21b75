#include "process/memory.hpp"

// clang-format off
#include <windows.h>
#include <psapi.h>
// clang-format on

#include <malloc.h>

namespace opdock::tools {
namespace {

int64_t bytes_in_heap(HANDLE heap) {
  int64_t bytes = 0;
  HeapLock(heap);
  for (PROCESS_HEAP_ENTRY block{}; HeapWalk(heap, &block) != 0;) {
    if ((block.wFlags & PROCESS_HEAP_ENTRY_BUSY) != 0) bytes += block.cbData;
  }
  HeapUnlock(heap);
  return bytes;
}

}  // namespace

std::shared_ptr<void> map_before_a_gap(size_t bytes) {
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  const size_t page = system.dwPageSize;
  const size_t usable = (bytes + page - 1) / page * page;
  void* start = VirtualAlloc(nullptr, usable + page, MEM_RESERVE, PAGE_NOACCESS);
  if (start == nullptr) return nullptr;
  const std::shared_ptr<void> whole(start, [](void* used) { VirtualFree(used, 0, MEM_RELEASE); });
  if (VirtualAlloc(start, usable, MEM_COMMIT, PAGE_READWRITE) == nullptr) return nullptr;
  return {whole, static_cast<std::byte*>(start) + usable - bytes};
}

std::array<int64_t, 2> bytes_in_use() {
  // The universal C runtime uses the process's heap; the older one has its own.
  const HANDLE runtime = reinterpret_cast<HANDLE>(_get_heap_handle());
  const int64_t heaps =
      bytes_in_heap(GetProcessHeap()) + (runtime != GetProcessHeap() ? bytes_in_heap(runtime) : 0);
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters));
  return {heaps, static_cast<int64_t>(counters.PagefileUsage)};
}

void keep_freed_memory() {}

}  // namespace opdock::tools
