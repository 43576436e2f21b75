#include <fmt/format.h>

#include "host/call_log.hpp"
#include "host/machine.hpp"

using namespace gpusim;

namespace {

constexpr size_t allocation_alignment = 256;
// Poisoning more would make a large allocation cost memory that its user may never touch.
constexpr size_t poisoned_bytes = 64 << 10;

void* allocate(Machine& state, size_t bytes, int owner, const char* call) {
  state.forbid_in_capture(call);
  if (bytes == 0) return nullptr;
  const size_t available = memory_bytes - state.allocated_bytes[owner];
  if (bytes > available) {
    throw Fault{cudaErrorMemoryAllocation,
                fmt::format("out of memory: {} bytes wanted, {} free", bytes, available)};
  }
  auto memory = std::make_unique<GuardedMemory>(bytes, allocation_alignment);
  memory->poison(poisoned_bytes);
  std::byte* address = memory->data();
  state.allocations.emplace(address, Allocation{owner, std::move(memory)});
  state.allocated_bytes[owner] += bytes;
  return address;
}

void release(Machine& state, void* address, bool pinned, const char* call) {
  state.forbid_in_capture(call);
  if (address == nullptr) return;
  const auto found = state.allocations.find(static_cast<std::byte*>(address));
  if (found == state.allocations.end() || (found->second.owner == the_host) != pinned) {
    throw Fault{cudaErrorInvalidValue, fmt::format("{} cannot free {}", call, address)};
  }
  const int owner = found->second.owner;
  log_wait(call);
  for (int device = 0; device < device_count; ++device) {
    if (pinned || device == owner) state.finish_work(device);
  }
  const Allocation allocation = std::move(state.allocations.extract(found).mapped());
  state.allocated_bytes[owner] -= allocation.memory->size();
  allocation.check_margins();
}

}  // namespace

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return api_call(
      [&](Machine& state) { *address = allocate(state, bytes, current_device(), "cudaMalloc"); });
}

cudaError_t cudaFree(void* address) {
  return api_call([&](Machine& state) { release(state, address, false, "cudaFree"); });
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return api_call(
      [&](Machine& state) { *address = allocate(state, bytes, the_host, "cudaHostAlloc"); });
}

cudaError_t cudaFreeHost(void* address) {
  return api_call([&](Machine& state) { release(state, address, true, "cudaFreeHost"); });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned /*flags*/) {
  return api_call([&](Machine& state) {
    const Allocation* allocation = state.find(on_host);
    if (allocation == nullptr || allocation->owner != the_host) {
      throw Fault{cudaErrorInvalidValue, fmt::format("{} is not in pinned memory", on_host)};
    }
    *on_device = on_host;
  });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  return api_call([&](Machine& state) {
    *total = memory_bytes;
    *available = memory_bytes - state.allocated_bytes[current_device()];
  });
}
