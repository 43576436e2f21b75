#include <cstring>
#include <map>
#include <mutex>

#include "mock.hpp"

namespace mock::opaque_memory {
namespace {

using opdock::Error;
using opdock::sdk::guard;

std::mutex mutex;
std::map<uintptr_t, std::vector<std::byte>> blocks;
uintptr_t next_handle = 1;
uint64_t used = 0;

}  // namespace

od_status* allocate(od_device_handle /*device*/, uint64_t bytes, od_memory* memory) {
  return guard([&] {
    const std::lock_guard lock(mutex);
    if (bytes > capacity - used) throw Error(OD_OUT_OF_MEMORY, "the mock is full");
    blocks[next_handle].assign(bytes, std::byte{0xa5});
    used += bytes;
    *memory = reinterpret_cast<od_memory>(next_handle++);  // NOLINT(performance-no-int-to-ptr)
  });
}

void free(od_device_handle /*device*/, od_memory memory) {
  const std::lock_guard lock(mutex);
  used -= blocks.extract(reinterpret_cast<uintptr_t>(memory)).mapped().size();
}

std::byte* address(od_memory memory, uint64_t offset, uint64_t bytes) {
  const std::lock_guard lock(mutex);
  const auto block = blocks.find(reinterpret_cast<uintptr_t>(memory));
  if (block == blocks.end() || offset + bytes > block->second.size())
    throw Error(OD_DEVICE_ERROR, "no such memory");
  return block->second.data() + offset;
}

od_status* copy_in(od_device_handle /*device*/, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes) {
  return guard([&] {
    const auto* first = static_cast<const std::byte*>(source);
    deferred_streams::enqueue(stream, [=, staged = std::vector(first, first + bytes)] {
      std::memcpy(address(target, offset, bytes), staged.data(), bytes);
    });
  });
}

od_status* copy_out(od_device_handle /*device*/, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes) {
  return guard([&] {
    deferred_streams::finish(stream);
    std::memcpy(target, address(source, offset, bytes), bytes);
  });
}

}  // namespace mock::opaque_memory
