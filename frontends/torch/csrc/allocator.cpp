#include "allocator.hpp"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <array>
#include <atomic>
#include <mutex>

#include "calls.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "recording.hpp"
#include "replay.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

struct MemoryUse {
  std::mutex mutex;
  c10::CachingAllocator::Stat blocks, bytes;

  static MemoryUse& of(c10::DeviceIndex index) {
    // Never destroyed, since tensors outlive static objects.
    static auto& all = *new std::array<MemoryUse, max_devices>;
    return all.at(index);
  }
};

void free_block(void* context) {
  const std::unique_ptr<Block> block(static_cast<Block*>(context));
  if (block->is_recorded) return;
  MemoryUse& use = MemoryUse::of(block->index);
  const std::lock_guard lock(use.mutex);
  use.blocks.decrease(1);
  use.bytes.decrease(block->bytes);
}

/// PyTorch compares addresses to find tensors that overlap, so memory without an address gets a
/// range of its own. No process can map those ranges: a stray read faults instead of giving
/// garbage.
void* unmapped_address(size_t bytes) {
  constexpr uint64_t first = uint64_t{1} << 62;
  constexpr uint64_t alignment = 256;
  static std::atomic<uint64_t> used = 0;
  const uint64_t start = used.fetch_add((bytes / alignment + 1) * alignment) % first;
  return reinterpret_cast<void*>(first + start);  // NOLINT(performance-no-int-to-ptr)
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::DeviceIndex index = current_index();
    const Device device = device_at(index);
    if (bytes == 0) return {nullptr, {device_type, index}};
    if (is_recording()) return pointer_to({Tensor(), bytes, index, true});
    const auto count = static_cast<int64_t>(bytes);
    return with_torch_errors(
        [&] { return pointer_to({empty({count}, DType::u8, device), bytes, index}); });
  }
  void copy_data(void* /*target*/, const void* /*source*/, size_t /*bytes*/) const override {
    TORCH_CHECK(false, "opdock's memory cannot be copied by address; clone the tensor instead");
  }

  bool initialized() override { return is_open(0); }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    forget_replays();
    for (c10::DeviceIndex index = 0; is_open(index); ++index) device_at(index).release_cache();
  }
  /// opdock knows by itself which streams have used a block.
  void recordStream(const c10::DataPtr& /*pointer*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const od_memory_usage usage = device_at(index).memory_usage();
    MemoryUse& use = MemoryUse::of(index);
    const std::lock_guard lock(use.mutex);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation[0] = stats.active[0] = use.blocks;
    stats.allocated_bytes[0] = stats.active_bytes[0] = stats.requested_bytes[0] = use.bytes;
    // opdock keeps no peak of its own, but it has held at least what the tensors needed.
    stats.reserved_bytes[0].increase(usage.reserved_bytes);
    stats.reserved_bytes[0].peak = std::max(stats.reserved_bytes[0].peak, use.bytes.peak);
    stats.num_device_alloc = static_cast<int64_t>(usage.allocations);
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    reset(index, &c10::CachingAllocator::Stat::reset_accumulated);
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    reset(index, &c10::CachingAllocator::Stat::reset_peak);
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    const Device device = device_at(index);
    const uint64_t free = device.memory_usage().free_bytes;
    TORCH_CHECK_NOT_IMPLEMENTED(free != OD_UNKNOWN_BYTES, device.name(),
                                " does not say how much of its memory is free");
    return {free, device.info().total_memory};
  }

 private:
  static void reset(c10::DeviceIndex index, void (c10::CachingAllocator::Stat::*forget)()) {
    MemoryUse& use = MemoryUse::of(index);
    const std::lock_guard lock(use.mutex);
    (use.blocks.*forget)();
    (use.bytes.*forget)();
  }
};

REGISTER_ALLOCATOR(device_type, &device_allocator())

/// Null for a tensor without memory, and for one of another allocator.
Block* find_block(const at::Tensor& tensor) {
  return tensor.has_storage() ? tensor.storage().data_ptr().cast_context<Block>(&free_block)
                              : nullptr;
}

/// 0 for a tensor on any other device.
std::vector<int64_t> write_counts(at::TensorList tensors) {
  std::vector<int64_t> counts;
  counts.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) {
    Block* block = find_block(tensor);
    counts.push_back(block != nullptr ? std::atomic_ref(block->write_count).load() : 0);
  }
  return counts;
}

bool is_shared(const at::Tensor& tensor) {
  const Block* block = find_block(tensor);
  return block != nullptr && block->is_shared;
}

}  // namespace

c10::Allocator& device_allocator() {
  static auto& allocator = *new DeviceAllocator;
  return allocator;
}

c10::DataPtr pointer_to(Block block) {
  const bool has_address = !block.is_recorded && is_host(block.index);
  void* address = has_address ? static_cast<std::byte*>(block.elements.layout().memory) +
                                    block.elements.layout().offset
                              : unmapped_address(block.bytes);
  const c10::Device device(device_type, block.index);
  if (!block.is_recorded) {
    MemoryUse& use = MemoryUse::of(block.index);
    const std::lock_guard lock(use.mutex);
    use.blocks.increase(1);
    use.bytes.increase(block.bytes);
  }
  return {address, new Block(std::move(block)), &free_block, device};
}

Block& block_of(const c10::Storage& storage) {
  const c10::DataPtr& pointer = storage.data_ptr();
  TORCH_CHECK(pointer, "the tensor has elements, but its storage has no bytes; resize that first");
  auto* block = pointer.cast_context<Block>(&free_block);
  TORCH_CHECK(
      block != nullptr,
      "opdock did not allocate this storage, and cannot use memory by its address; slice "
      "tensors instead of storages, and take other libraries' memory with torch.from_dlpack");
  return *block;
}

void note_write(const at::Tensor& tensor) {
  // Threads may write to different parts of one storage.
  if (Block* block = find_block(tensor)) ++std::atomic_ref(block->write_count);
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const size_t kept = std::min(bytes, storage.nbytes());
  TORCH_CHECK(kept == 0 || !is_recording(), "a storage cannot be resized within a plan");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr resized = device_allocator().allocate(bytes);
  if (kept > 0) {
    const auto first_bytes = [&](const Block& block) {
      return reinterpret(block.elements, DType::u8, {static_cast<int64_t>(kept)}, {1}, 0);
    };
    with_torch_errors([&] {
      call_into<"copy">(first_bytes(*static_cast<Block*>(resized.get_context())),
                        first_bytes(block_of(storage)));
    });
  }
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("note_write", &note_write);
  library.def("write_counts", &write_counts);
  library.def("is_shared", &is_shared);
}

}  // namespace opdock::pytorch
