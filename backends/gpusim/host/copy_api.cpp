// A copy waits only where CUDA promises that it does.
#include <fmt/format.h>

#include <cstring>

#include "host/call_log.hpp"
#include "host/machine.hpp"

using namespace gpusim;

namespace {

constexpr int pageable = -1;
// A larger source in pageable memory is waited for instead of being staged, which CUDA allows.
constexpr size_t max_staged_bytes = 16 << 20;

bool is_device(int owner) { return owner != pageable && owner != the_host; }

/// A device, `the_host` or `pageable`. Throws if the bytes run past the end of their allocation.
int owner_of(const void* address, size_t bytes) {
  const Allocation* allocation = machine().find(address);
  if (allocation == nullptr) return pageable;
  const GuardedMemory& memory = *allocation->memory;
  const auto offset = static_cast<size_t>(static_cast<const std::byte*>(address) - memory.data());
  if (bytes > memory.size() - offset) {
    throw Fault{cudaErrorInvalidValue,
                fmt::format("{} bytes at offset {} run past an allocation of {} bytes", bytes,
                            offset, memory.size())};
  }
  return allocation->owner;
}

/// One end of a copy.
struct Range {
  Range(const void* start, size_t length)
      : address(start), bytes(length), owner(owner_of(start, length)) {}

  void require(bool holds, const char* place) const {
    if (!holds) throw Fault{cudaErrorInvalidValue, fmt::format("{} is not {}", address, place)};
  }

  /// A graph, or another device's stream, can outlive the memory that it names.
  void require_alive() const {
    if (owner != pageable && owner_of(address, bytes) != owner) {
      throw Fault{cudaErrorIllegalAddress, fmt::format("{} was freed before its copy", address)};
    }
  }

  const void* address;
  size_t bytes;
  int owner;
};

void check_direction(const Range& to, const Range& from, cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDefault) return;
  const auto check = [](const Range& range, bool on_device) {
    range.require(is_device(range.owner) == on_device, on_device ? "on a device" : "on the host");
  };
  check(to, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice);
  check(from, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
}

void copy(Stream& stream, void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
          bool asynchronous) {
  if (bytes == 0) return;
  const Range to(target, bytes);
  const Range from(source, bytes);
  check_direction(to, from, kind);
  log_work(stream, "copy", std::to_string(bytes));
  const bool is_captured = stream.capture != nullptr;
  if (from.owner == pageable && is_device(to.owner) && bytes <= max_staged_bytes && !is_captured) {
    const auto* first = static_cast<const char*>(source);
    stream.submit([target, to, staged = std::string(first, bytes)] {
      to.require_alive();
      std::memcpy(target, staged.data(), staged.size());
    });
    return;
  }
  stream.submit([target, to, from] {
    to.require_alive();
    from.require_alive();
    std::memmove(target, from.address, from.bytes);
  });
  const bool waits = asynchronous ? to.owner == pageable || from.owner == pageable
                                  : !is_device(to.owner) || !is_device(from.owner);
  if (waits && !is_captured) {
    log_wait(asynchronous ? "cudaMemcpyAsync" : "cudaMemcpy");
    stream.end().reach();
  }
  if (waits && !asynchronous) machine().report_fault(stream.device);
}

}  // namespace

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return api_call([&](Machine& state) {
    state.forbid_in_capture("cudaMemcpy");
    copy(state.stream(nullptr), target, source, bytes, kind, false);
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api_call(
      [&](Machine& state) { copy(state.stream(stream), target, source, bytes, kind, true); });
}

cudaError_t cudaMemcpyPeerAsync(void* target, int target_device, const void* source,
                                int source_device, size_t bytes, cudaStream_t stream) {
  return api_call([&](Machine& state) {
    for (const auto& [range, device] : {std::pair(Range(target, bytes), target_device),
                                        std::pair(Range(source, bytes), source_device)}) {
      check_device(device);
      range.require(bytes == 0 || range.owner == device, "on the device that was named");
    }
    copy(state.stream(stream), target, source, bytes, cudaMemcpyDeviceToDevice, true);
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  return api_call([&](Machine& state) {
    if (bytes == 0) return;
    const Range to(target, bytes);
    to.require(to.owner != pageable, "in memory that a device can reach");
    log_work(state.stream(stream), "set", std::to_string(bytes));
    state.stream(stream).submit([target, value, to] {
      to.require_alive();
      std::memset(target, value, to.bytes);
    });
  });
}
