#include "runtime/pinned.hpp"

#include <algorithm>
#include <cstring>

namespace opdock::gpu {

std::byte* StagingRing::memory() {
  const std::lock_guard lock(memory_mutex_);
  if (memory_ == nullptr) {
    void* made = nullptr;
    check(cudaHostAlloc(&made, slots_.size() * slot_bytes_, cudaHostAllocDefault),
          "pinning host memory for uploads");
    memory_ = made;
  }
  return static_cast<std::byte*>(memory_);
}

void StagingRing::upload(cudaStream_t stream, std::byte* target, const std::byte* source,
                         uint64_t bytes) {
  std::byte* const first = memory();
  for (uint64_t done = 0; done < bytes; done += slot_bytes_) {
    const size_t index = turn_++ % slots_.size();
    Slot& slot = slots_[index];
    const std::lock_guard lock(slot.mutex);
    if (slot.was_read == nullptr) {
      check(cudaEventCreateWithFlags(&slot.was_read, cudaEventDisableTiming), "creating an event");
    } else {
      check(cudaEventSynchronize(slot.was_read), "waiting for an earlier upload");
    }
    std::byte* const staged = first + index * slot_bytes_;
    const size_t piece = std::min<uint64_t>(slot_bytes_, bytes - done);
    std::memcpy(staged, source + done, piece);
    check(cudaMemcpyAsync(target + done, staged, piece, cudaMemcpyHostToDevice, stream),
          "copying to the device");
    check(cudaEventRecord(slot.was_read, stream), "recording an event");
  }
}

std::byte* DownloadBuffers::take() {
  const std::lock_guard lock(mutex_);
  if (unused_.empty()) {
    void* made = nullptr;
    check(cudaHostAlloc(&made, 2 * half_bytes, cudaHostAllocDefault),
          "pinning host memory for downloads");
    return static_cast<std::byte*>(made);
  }
  std::byte* const buffer = unused_.back();
  unused_.pop_back();
  return buffer;
}

void DownloadBuffers::give_back(std::byte* buffer) {
  const std::lock_guard lock(mutex_);
  unused_.push_back(buffer);
}

void DownloadBuffers::download(cudaStream_t stream, std::byte* target, const std::byte* source,
                               uint64_t bytes) {
  std::byte* const buffer = take();
  const auto half_for = [&](uint64_t start) { return buffer + start % (2 * half_bytes); };
  const auto length = [&](uint64_t start) { return std::min(half_bytes, bytes - start); };
  const auto queue_piece = [&](uint64_t start) {
    check(cudaMemcpyAsync(half_for(start), source + start, length(start), cudaMemcpyDeviceToHost,
                          stream),
          "copying from the device");
  };
  // No copy is in flight after a failure: either it was not queued, or its stream has failed.
  try {
    queue_piece(0);
    for (uint64_t start = 0; start < bytes; start += half_bytes) {
      check(cudaStreamSynchronize(stream), "waiting for the device");
      if (start + half_bytes < bytes) queue_piece(start + half_bytes);
      std::memcpy(target + start, half_for(start), length(start));
    }
  } catch (...) {
    give_back(buffer);
    throw;
  }
  give_back(buffer);
}

ErrorWords::Word ErrorWords::take() {
  const std::lock_guard lock(mutex_);
  if (unused_.empty()) {
    constexpr size_t count = 4096 / sizeof(ErrorWord);
    void* on_host = nullptr;
    void* on_device = nullptr;
    check(cudaHostAlloc(&on_host, count * sizeof(ErrorWord), cudaHostAllocMapped),
          "pinning host memory for error words");
    check(cudaHostGetDevicePointer(&on_device, on_host, 0), "mapping the error words");
    for (size_t i = 0; i < count; ++i)
      unused_.push_back(
          {static_cast<ErrorWord*>(on_host) + i, static_cast<ErrorWord*>(on_device) + i});
  }
  const Word word = unused_.back();
  unused_.pop_back();
  *word.on_host = {};
  return word;
}

void ErrorWords::give_back(Word word) {
  const std::lock_guard lock(mutex_);
  unused_.push_back(word);
}

}  // namespace opdock::gpu
