#include "session_allocator.hpp"

#include <chrono>
#include <map>
#include <vector>

#include "device_memory.hpp"

namespace opdock::ort {
namespace {

/// What can never be freed, within reach of a leak checker.
struct Outlived {
  static Outlived& all() {
    static auto* const outlived = new Outlived;
    return *outlived;
  }

  std::mutex mutex;
  /// One for each wrapper, which is known by its own copy of the memory's description.
  std::map<const OrtMemoryInfo*, OrtAllocator*> pins;
  std::vector<SessionAllocator*> allocators;
};

void keep_pin(OrtAllocator* pin) {
  const std::lock_guard lock(Outlived::all().mutex);
  if (!Outlived::all().pins.emplace(pin->Info(pin), pin).second) api().ReleaseAllocator(pin);
}

}  // namespace

SessionAllocator::Handle SessionAllocator::create(Device device) {
  if (release() >= Release{1, 32, 0} || works_in_host_memory(device)) return nullptr;
  return Handle(new SessionAllocator(allocator_for(memory_info_of(device))));
}

SessionAllocator::SessionAllocator(OrtAllocator* shared)
    : OrtAllocator{}, shared_(shared), earlier_empty_tensors_(empty_tensor_count()) {
  version = api_version;
  Alloc = Reserve = allocate;
  Free = free;
  Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    const OrtAllocator* of_device = static_cast<const SessionAllocator*>(self)->shared_;
    return of_device->Info(of_device);
  };
}

void* SessionAllocator::allocate(OrtAllocator* self, size_t bytes) noexcept {
  auto& own = *static_cast<SessionAllocator*>(self);
  void* start = own.shared_->Alloc(own.shared_, bytes);
  const std::lock_guard lock(own.mutex_);
  ++own.balance_;
  return start;
}

void SessionAllocator::free(OrtAllocator* self, void* start) noexcept {
  auto& own = *static_cast<SessionAllocator*>(self);
  own.shared_->Free(own.shared_, start);
  const std::lock_guard lock(own.mutex_);
  --own.balance_;
}

OrtAllocator* SessionAllocator::wrap() {
  const std::lock_guard lock(mutex_);
  ++wrappers_;
  return this;
}

void SessionAllocator::unwrap(OrtAllocator* allocator) noexcept {
  if (allocator == nullptr || allocator->Free != free) return;
  auto& own = *static_cast<SessionAllocator*>(allocator);
  const std::lock_guard lock(own.mutex_);
  --own.wrappers_;
  own.has_unwrapped_.notify_one();
}

void SessionAllocator::pin(const OrtKernelContext* context) {
  const std::lock_guard lock(mutex_);
  if (pin_ == nullptr)
    pin_ = get<OrtAllocator*>(api().KernelContext_GetAllocator, context, Info(this));
}

bool SessionAllocator::unpin() {
  std::unique_lock lock(mutex_);
  const auto is_unwrapped = [&] { return wrappers_ == 0; };
  if (pin_ == nullptr) return is_unwrapped();
  // Any empty tensor since the session began may be one of its own.
  const bool may_have_tensors = balance_ + empty_tensor_count() - earlier_empty_tensors_ != 0;
  // With session.use_env_allocators, our wrapper is gone already, and the pin is on that of the
  // environment. That one has the same flaw once the library is unregistered.
  if (may_have_tensors || is_unwrapped()) {
    keep_pin(pin_);
    return is_unwrapped();
  }
  lock.unlock();
  api().ReleaseAllocator(pin_);
  lock.lock();
  // Another thread may have freed its tensor's memory, and be about to let go of the wrapper.
  return has_unwrapped_.wait_for(lock, std::chrono::seconds(1), is_unwrapped);
}

void SessionAllocator::End::operator()(SessionAllocator* allocator) const noexcept {
  // Only the lists of what stays can fail to grow, and then it stays all the same.
  api().ReleaseStatus(as_status([&] {
    if (allocator->unpin()) {
      delete allocator;
      return;
    }
    const std::lock_guard lock(Outlived::all().mutex);
    Outlived::all().allocators.push_back(allocator);
  }));
}

}  // namespace opdock::ort
