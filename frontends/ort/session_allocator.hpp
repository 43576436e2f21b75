// Lets a tensor in device memory outlive its session, in the releases that would crash on that.
//
// Note [Pinned wrappers]
// ONNX Runtime wraps our allocator for each session, and each tensor from it shares that wrapper.
// Before 1.32, the wrapper's destructor reads the session's own memory. So it may end before the
// provider does, or never. We hold a reference to it, the pin, and give that back as the provider
// ends, if no tensor is left. Otherwise the pin has to stay for good: there is no safe time later.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <opdock/cpp/device.hpp>

#include "api.hpp"

namespace opdock::ort {

/// Passes one session's calls on to its device's allocator, and counts them.
class SessionAllocator : OrtAllocator {
 public:
  /// Must be called while ONNX Runtime is releasing the provider.
  struct End {
    void operator()(SessionAllocator* allocator) const noexcept;
  };
  using Handle = std::unique_ptr<SessionAllocator, End>;

  /// Null where none is needed.
  static Handle create(Device device);

  /// ONNX Runtime makes a wrapper of the result, and calls `unwrap` when that ends.
  OrtAllocator* wrap();
  /// Ignores an allocator of any other kind.
  static void unwrap(OrtAllocator* allocator) noexcept;

  /// Takes the pin, in the first call.
  void pin(const OrtKernelContext* context);

 private:
  explicit SessionAllocator(OrtAllocator* shared);
  static void* allocate(OrtAllocator* self, size_t bytes) noexcept;
  static void free(OrtAllocator* self, void* start) noexcept;
  /// Gives whether all wrappers have ended.
  bool unpin();

  OrtAllocator* shared_;
  std::mutex mutex_;
  std::condition_variable has_unwrapped_;
  OrtAllocator* pin_ = nullptr;
  int wrappers_ = 0;
  /// Allocations less frees. An empty tensor is freed, although it was never allocated.
  int64_t balance_ = 0;
  int64_t earlier_empty_tensors_;
};

}  // namespace opdock::ort
