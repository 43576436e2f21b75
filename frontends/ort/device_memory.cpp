#include "device_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <opdock/cpp/factories.hpp>

#include "tensors.hpp"

namespace opdock::ort {
namespace {

/// In place of a PCI vendor, which would let that vendor's own provider take our addresses for real
/// ones. It spells "OD".
constexpr uint32_t memory_vendor = 0x4F44;

struct Allocator : OrtAllocator {
  Device device;
  OrtMemoryInfo* info;
};

/// See Note [Order of release].
struct Memories {
  static Memories& all() {
    static auto* const memories = new Memories;
    return *memories;
  }

  std::mutex mutex;
  /// ONNX Runtime knows each by its position.
  std::deque<Allocator> allocators;
  /// By the first of their addresses.
  std::map<const std::byte*, std::shared_ptr<const Tensor>> blocks;
  std::atomic<int64_t> empty_tensors = 0;
};

/// ONNX Runtime takes no status here. It passes the null on, and tensor_at then refuses it.
void* allocate_block(OrtAllocator* self, size_t bytes) noexcept {
  if (bytes == 0) return nullptr;
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  try {
    auto block = std::make_shared<const Tensor>(
        empty({static_cast<int64_t>(bytes)}, DType::u8, static_cast<Allocator*>(self)->device));
    const std::lock_guard lock(Memories::all().mutex);
    Memories::all().blocks.emplace(static_cast<const std::byte*>(start), std::move(block));
    return start;
  } catch (const std::exception&) {
    munmap(start, bytes);
    return nullptr;
  }
}

void free_block(OrtAllocator* /*self*/, void* start) noexcept {
  std::unique_lock lock(Memories::all().mutex);
  const auto entry = Memories::all().blocks.extract(static_cast<const std::byte*>(start));
  lock.unlock();
  if (entry) munmap(start, static_cast<size_t>(*od_tensor_describe(entry.mapped()->raw())->shape));
}

bool is_ours(const OrtMemoryDevice* memory) {
  return ep_api().MemoryDevice_GetVendorId(memory) == memory_vendor;
}

bool can_copy(const OrtDataTransferImpl* /*self*/, const OrtMemoryDevice* source,
              const OrtMemoryDevice* target) noexcept {
  return is_ours(source) ? is_ours(target) || is_host_memory(target)
                         : is_ours(target) && is_host_memory(source);
}

void copy_tensor(const OrtValue* source, const OrtValue* target) {
  const TensorView from(source);
  const TensorView to(target);
  count_if_empty(target);
  if (from.element != to.element || from.bytes.size() != to.bytes.size()) {
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("cannot copy a tensor of {} to one of {}; give both one type and size",
                            to_string(from.shape), to_string(to.shape)));
  }
  if (from.bytes.empty()) return;
  if (!from.is_on_device) return tensor_of(target, {}).write(from.bytes);
  if (!to.is_on_device) return tensor_of(source, {}).read(to.bytes);
  const Tensor destination = tensor_of(target, {});
  copy_into(destination, tensor_of(source, {}).view(destination.shape(), destination.strides()));
}

OrtStatus* copy_tensors(OrtDataTransferImpl* /*self*/, const OrtValue** sources, OrtValue** targets,
                        OrtSyncStream** /*streams*/, size_t count) noexcept {
  return as_status([&] {
    for (size_t i = 0; i < count; ++i) copy_tensor(sources[i], targets[i]);
  });
}

}  // namespace

bool works_in_host_memory(Device device) {
  const Device first = device.members()[0];
  return (first.info().flags & OD_DEVICE_HOST_MEMORY) != 0 && first.host() == first;
}

bool is_host_memory(const OrtMemoryDevice* memory) {
  return ep_api().MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU ||
         ep_api().MemoryDevice_GetMemoryType(memory) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

const OrtMemoryInfo* memory_info_of(Device device) {
  const Device first = device.members()[0];
  const std::lock_guard lock(Memories::all().mutex);
  std::deque<Allocator>& allocators = Memories::all().allocators;
  const auto known = std::ranges::find(allocators, first, &Allocator::device);
  if (known != allocators.end()) return known->info;
  Allocator allocator{};
  allocator.version = api_version;
  allocator.Alloc = allocator.Reserve = allocate_block;
  allocator.Free = free_block;
  allocator.Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    return static_cast<const Allocator*>(self)->info;
  };
  allocator.device = first;
  const OrtMemoryInfoDeviceType kind = first.info().device_class == OD_CLASS_GPU
                                           ? OrtMemoryInfoDeviceType_GPU
                                           : OrtMemoryInfoDeviceType_NPU;
  allocator.info = get<OrtMemoryInfo*>(api().CreateMemoryInfo_V2, "opdock", kind, memory_vendor,
                                       static_cast<int32_t>(allocators.size()),
                                       OrtDeviceMemoryType_DEFAULT, size_t{0}, OrtDeviceAllocator);
  return allocators.emplace_back(allocator).info;
}

OrtAllocator* allocator_for(const OrtMemoryInfo* info) {
  const OrtMemoryDevice* memory = ep_api().MemoryInfo_GetMemoryDevice(info);
  if (!is_ours(memory))
    throw Error(OD_INVALID_ARGUMENT, "that memory is not of one of its devices");
  const std::lock_guard lock(Memories::all().mutex);
  return &Memories::all().allocators.at(ep_api().MemoryDevice_GetDeviceId(memory));
}

void count_if_empty(const OrtValue* value) {
  const TensorView view(value);
  if (view.is_on_device && view.bytes.empty()) ++Memories::all().empty_tensors;
}

int64_t empty_tensor_count() { return Memories::all().empty_tensors; }

OrtDataTransferImpl* data_transfer() {
  static OrtDataTransferImpl transfer{.ort_version_supported = api_version,
                                      .Release = [](OrtDataTransferImpl*) noexcept {},
                                      .CanCopy = can_copy,
                                      .CopyTensors = copy_tensors};
  return &transfer;
}

Tensor tensor_at(std::span<const std::byte> addresses, DType dtype, Ints shape) {
  if (addresses.data() == nullptr) {
    throw Error(OD_OUT_OF_MEMORY,
                fmt::format("the device could not allocate {} bytes for a tensor of {}; free some "
                            "of its memory, or use smaller inputs",
                            addresses.size(), to_string(shape)));
  }
  const std::lock_guard lock(Memories::all().mutex);
  const auto& blocks = Memories::all().blocks;
  if (const auto next = blocks.upper_bound(addresses.data()); next != blocks.begin()) {
    const auto& [start, block] = *std::prev(next);
    const auto offset = static_cast<uint64_t>(addresses.data() - start);
    if (offset + addresses.size() <= block->byte_count()) {
      const od_operand& whole = block->layout();
      return wrap({.memory = whole.memory, .offset = whole.offset + offset, .owner = block}, dtype,
                  shape, {}, block->device());
    }
  }
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("a tensor of {} is in device memory that this provider did not allocate; "
                          "make it with the provider's allocator, or on the host",
                          to_string(shape)));
}

}  // namespace opdock::ort
