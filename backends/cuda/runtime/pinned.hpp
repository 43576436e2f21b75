// Page-locked host memory. Taking it is slow and freeing it waits for the whole device, so each
// device takes a little on first use and keeps it. Callers have selected the device.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/launch.hpp"

namespace opdock::gpu {

/// Buffers that uploads take in turn, so that the host goes on while the device reads them.
class StagingRing {
 public:
  StagingRing(size_t slot_count, size_t slot_bytes) : slots_(slot_count), slot_bytes_(slot_bytes) {}

  size_t slot_bytes() const { return slot_bytes_; }
  /// Returns once `source` has been read. It waits for the device only if the ring has come round.
  void upload(cudaStream_t stream, std::byte* target, const std::byte* source, uint64_t bytes);

 private:
  struct Slot {
    std::mutex mutex;
    cudaEvent_t was_read = nullptr;
  };

  std::byte* memory();

  std::vector<Slot> slots_;
  size_t slot_bytes_;
  std::atomic<size_t> turn_ = 0;
  std::mutex memory_mutex_;
  void* memory_ = nullptr;
};

/// Buffers that downloads pass through. Into pageable memory the driver stages a copy by itself,
/// and may wait inside the call that should only queue it.
class DownloadBuffers {
 public:
  /// Returns once the bytes have arrived.
  void download(cudaStream_t stream, std::byte* target, const std::byte* source, uint64_t bytes);

 private:
  /// A buffer has two halves of this size: the device fills one while the host empties the other.
  static constexpr uint64_t half_bytes = uint64_t{1} << 20;

  /// Each download in progress has its own, so that none waits for another's stream.
  std::byte* take();
  void give_back(std::byte* buffer);

  std::mutex mutex_;
  std::vector<std::byte*> unused_;
};

class ErrorWords {
 public:
  struct Word {
    ErrorWord* on_host;
    ErrorWord* on_device;
  };

  /// It is clear.
  Word take();
  void give_back(Word word);

 private:
  std::mutex mutex_;
  std::vector<Word> unused_;
};

}  // namespace opdock::gpu
