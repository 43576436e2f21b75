// What PyTorch asks of an accelerator apart from its operators, and pinned memory.
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <map>
#include <mutex>

#include "allocator.hpp"
#include "devices.hpp"
#include "generator.hpp"

namespace opdock::pytorch {
namespace {

/// Plugins copy from any host memory, so this is ordinary memory that `is_pinned` recognises.
class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& instance() {
    static auto& allocator = *new PinnedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* memory = c10::alloc_cpu(bytes);
    c10::DataPtr owner(memory, memory, &release, c10::DeviceType::CPU);
    const std::lock_guard lock(mutex_);
    if (memory != nullptr) sizes_[address_of(memory)] = bytes;
    return owner;
  }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  bool holds(const void* pointer) {
    const std::lock_guard lock(mutex_);
    const auto after = sizes_.upper_bound(address_of(pointer));
    if (after == sizes_.begin()) return false;
    const auto [start, bytes] = *std::prev(after);
    return address_of(pointer) - start < bytes;
  }

 private:
  static uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

  static void release(void* memory) {
    const std::lock_guard lock(instance().mutex_);
    instance().sizes_.erase(address_of(memory));
    c10::free_cpu(memory);
  }

  std::mutex mutex_;
  std::map<uintptr_t, size_t> sizes_;
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return is_open(index); }
  c10::DeviceIndex deviceCount() const override { return max_devices; }

  c10::DeviceIndex getCurrentDevice() const override { return current_index(); }
  void setCurrentDevice(c10::DeviceIndex index) const override { exchangeDevice(index); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return std::exchange(current_index(), index_of({device_type, index}));
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override {
    return exchangeDevice(index);
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return new_generator(index);
  }

  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::instance(); }
  bool isPinnedPtr(const void* pointer) const override {
    return PinnedAllocator::instance().holds(pointer);
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

[[maybe_unused]] const bool has_hooks = (at::RegisterPrivateUse1HooksInterface(new Hooks), true);

}  // namespace
}  // namespace opdock::pytorch
