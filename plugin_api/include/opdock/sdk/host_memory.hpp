// The four memory functions of od_plugin, for a backend that computes in ordinary memory.
#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <new>
#include <opdock/sdk/host.hpp>

namespace opdock::sdk::host_memory {

inline constexpr size_t alignment = 64;
inline constexpr uint64_t max_allocation = std::numeric_limits<std::ptrdiff_t>::max() / 2;

inline od_status* allocate(od_device_handle /*device*/, uint64_t bytes, od_memory* memory) {
  *memory = bytes > max_allocation
                ? nullptr
                : ::operator new(bytes, std::align_val_t{alignment}, std::nothrow);
  return *memory != nullptr ? nullptr : host->make_status(OD_OUT_OF_MEMORY, "the system refused");
}

inline void free(od_device_handle /*device*/, od_memory memory) {
  ::operator delete(memory, std::align_val_t{alignment});
}

inline od_status* copy_in(od_device_handle /*device*/, od_stream_handle /*stream*/,
                          od_memory target, uint64_t offset, const void* source, uint64_t bytes) {
  std::memmove(static_cast<std::byte*>(target) + offset, source, bytes);
  return nullptr;
}

inline od_status* copy_out(od_device_handle /*device*/, od_stream_handle /*stream*/, void* target,
                           od_memory source, uint64_t offset, uint64_t bytes) {
  std::memmove(target, static_cast<const std::byte*>(source) + offset, bytes);
  return nullptr;
}

}  // namespace opdock::sdk::host_memory
