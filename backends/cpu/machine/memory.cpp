#include "machine/memory.hpp"

#include <atomic>
#include <opdock/sdk/host_memory.hpp>

// AddressSanitizer guards only the blocks of the heap.
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define OPDOCK_CPU_HEAP_ONLY
#endif
#endif
#if !defined(__linux__) || defined(__SANITIZE_ADDRESS__)
#define OPDOCK_CPU_HEAP_ONLY
#endif

#ifndef OPDOCK_CPU_HEAP_ONLY
#include <sys/mman.h>
#include <unistd.h>

#include <ctime>
#endif

namespace opdock::cpu {

#ifdef OPDOCK_CPU_HEAP_ONLY

od_status* allocate_block(od_device_handle device, uint64_t bytes, od_memory* memory) {
  return sdk::host_memory::allocate(device, bytes, memory);
}

void free_block(od_device_handle device, od_memory memory) {
  sdk::host_memory::free(device, memory);
}

#else

namespace {

/// Each block starts with the size of its pages, or with 0 if it is the heap's.
constexpr size_t block_header = sdk::host_memory::alignment;
constexpr size_t least_paged_block = size_t{64} << 10;
constexpr size_t huge_page = size_t{2} << 20;
/// Blocks are cut from the front of a slab, and each is unmapped by itself. A slab is aligned to
/// its size, so the address of its unused rest also tells how long that is.
constexpr size_t slab_bytes = size_t{64} << 20;

/// Whoever cuts takes it out meanwhile, so there is no lock that a fork could leave held.
std::atomic<std::byte*> slab_rest = nullptr;

/// A huge page faults in a fifth of this, and its 512 small ones in about as much. It takes several
/// times longer where memory must first be compacted, or fetched back from a hypervisor. Then so
/// many huge pages' worth of small ones are taken before the next try.
constexpr int64_t slow_fault_nanoseconds = 1'000'000;
constexpr int pages_between_tries = 32;
std::atomic<int> pages_until_try = 0;

size_t gap_to_multiple(const std::byte* address, size_t alignment) {
  return (alignment - reinterpret_cast<uintptr_t>(address) % alignment) % alignment;
}

void unmap_pages(std::byte* start, size_t bytes) {
  if (bytes != 0) munmap(start, bytes);
}

int64_t thread_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

/// Makes the untouched huge page at `page` resident, and tells whether that was quick.
bool try_huge_page(std::byte* page) {
  const int64_t start = thread_nanoseconds();
  *static_cast<volatile std::byte*>(page) = std::byte{};
  return thread_nanoseconds() - start < slow_fault_nanoseconds;
}

void make_resident(std::byte* page) {
  if (pages_until_try <= 0) {
    if (!try_huge_page(page)) pages_until_try = pages_between_tries;
    return;
  }
  --pages_until_try;
  madvise(page, huge_page, MADV_NOHUGEPAGE);
#ifdef MADV_POPULATE_WRITE
  // Once they are there, the system may join them at its leisure.
  if (madvise(page, huge_page, MADV_POPULATE_WRITE) == 0) madvise(page, huge_page, MADV_HUGEPAGE);
#endif
}

std::byte* map_huge_pages(size_t bytes, size_t alignment) {
  void* mapped =
      mmap(nullptr, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* first = static_cast<std::byte*>(mapped);
  const size_t lead = gap_to_multiple(first, alignment);
  unmap_pages(first, lead);
  unmap_pages(first + lead + bytes, alignment - lead);
  madvise(first + lead, bytes, MADV_HUGEPAGE);  // Without it, the pages are merely small.
  return first + lead;
}

std::byte* cut_from_slab(size_t bytes) {
  const auto discard = [](std::byte* rest) {
    unmap_pages(rest, gap_to_multiple(rest, slab_bytes));
  };
  std::byte* block = slab_rest.exchange(nullptr);
  if (gap_to_multiple(block, slab_bytes) < bytes) {
    discard(block);
    block = map_huge_pages(slab_bytes, slab_bytes);
  }
  if (block == nullptr) return nullptr;
  for (size_t offset = gap_to_multiple(block, huge_page); offset < bytes; offset += huge_page)
    make_resident(block + offset);
  discard(slab_rest.exchange(block + bytes));
  return block;
}

/// Its end may never be used, so its pages are left to whoever touches them.
std::byte* map_alone(size_t bytes) {
  std::byte* block = map_huge_pages(bytes, huge_page);
  if (block != nullptr && !try_huge_page(block)) madvise(block, bytes, MADV_NOHUGEPAGE);
  return block;
}

}  // namespace

od_status* allocate_block(od_device_handle device, uint64_t bytes, od_memory* memory) {
  if (bytes > sdk::host_memory::max_allocation)
    return sdk::host_memory::allocate(device, bytes, memory);
  size_t paged_bytes = 0;
  void* block = nullptr;
  if (bytes >= least_paged_block) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    paged_bytes = (block_header + bytes + page - 1) / page * page;
    block = paged_bytes <= slab_bytes / 4 ? cut_from_slab(paged_bytes) : map_alone(paged_bytes);
  }
  if (block == nullptr) {
    paged_bytes = 0;
    if (od_status* status = sdk::host_memory::allocate(device, block_header + bytes, &block))
      return status;
  }
  std::memcpy(block, &paged_bytes, sizeof(paged_bytes));
  *memory = static_cast<std::byte*>(block) + block_header;
  return nullptr;
}

void free_block(od_device_handle device, od_memory memory) {
  std::byte* block = static_cast<std::byte*>(memory) - block_header;
  size_t paged_bytes = 0;
  std::memcpy(&paged_bytes, block, sizeof(paged_bytes));
  if (paged_bytes != 0) {
    unmap_pages(block, paged_bytes);
  } else {
    sdk::host_memory::free(device, block);
  }
}

#endif

}  // namespace opdock::cpu
