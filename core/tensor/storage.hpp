// The memory behind a tensor and all its views.
#pragma once

#include <opdock/c/tensor.h>

#include <memory>

#include "device/device.hpp"
#include "tensor/layout.hpp"

namespace opdock::core {

class Storage;
using StorageRef = std::shared_ptr<Storage>;

struct ConstantRecord;

/// Where the elements of a storage without memory come from. See Note [Weights].
class LazyElements {
 public:
  virtual ~LazyElements() = default;
  /// A storage with memory that holds them.
  virtual StorageRef materialize() = 0;
};

class Storage {
 public:
  /// From the device's allocator, for work on `stream`.
  Storage(Device& device, uint64_t bytes, const StreamRef& stream);
  /// The caller's memory, of which the first `bytes` may be used. It is never cached.
  Storage(Device& device, od_memory memory, uint64_t bytes, bool read_only);
  /// A frozen one without memory.
  Storage(Device& device, uint64_t bytes, std::unique_ptr<LazyElements> lazy);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  /// Set last, so that a failure on the way leaves the memory with the caller.
  void set_deleter(od_deleter* deleter, void* context) noexcept {
    deleter_ = deleter;
    deleter_context_ = context;
  }
  /// Its end then does not wait for the device. See Note [Dropped tensors].
  void allow_late_deleter() noexcept { may_delete_late_ = true; }

  Device& device() const { return device_; }
  od_memory memory() const { return memory_; }
  uint64_t bytes() const { return bytes_; }
  bool is_read_only() const { return read_only_; }
  /// Whether its bytes never change. A read-only storage may still be changed by its owner.
  bool is_frozen() const { return is_frozen_; }
  bool is_mapped() const { return is_mapped_; }
  bool is_external() const { return is_external_; }
  /// Null if it has memory.
  LazyElements* lazy() const { return lazy_.get(); }
  /// These three are for a storage that no other thread knows yet.
  void freeze() { is_frozen_ = read_only_ = true; }
  void mark_as_mapped() { is_mapped_ = is_frozen_ = read_only_ = true; }
  void make_read_only() { read_only_ = true; }
  /// Whether code outside opdock has the memory's address, and so may have written anything to it.
  bool is_shared() const { return (is_external_ || is_exported_) && (!is_frozen_ || is_mapped_); }
  /// Of the byte at `offset`: its address where the device has such, and else the offset.
  uint64_t position_at(uint64_t offset) const {
    return (device_.has_addresses() ? reinterpret_cast<uintptr_t>(memory_) : 0) + offset;
  }
  /// Of the byte at `offset`, but no more than the device promises for its allocations.
  uint64_t alignment_at(uint64_t offset) const {
    return alignment_of(position_at(offset), device_.info().alignment);
  }

  /// Call before queueing work on this memory: it orders that work after what conflicts with it.
  void use(const StreamRef& stream, Access access) {
    if (access == Access::write) note_change();
    if (stream) add_use(stream, access);
  }
  /// Changes with each write through opdock.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_change() { version_.store(version() + 1, std::memory_order_relaxed); }
  /// Another library gets to write to it.
  void mark_as_exported() {
    is_exported_ = true;
    note_change();
  }
  /// The number of its export that was dropped last, or 0. See Note [Dropped tensors].
  std::atomic<uint64_t>& dropped_export() { return dropped_export_; }
  /// Whether a write could leave the version as it is.
  bool may_change_unseen() const { return device_.has_addresses() || is_external_ || is_exported_; }
  /// The stream that wrote to it last; else the current one.
  StreamRef producer();

  /// Null unless a plan has copied it. See Note [Copies of constants].
  std::shared_ptr<ConstantRecord> constant;

 private:
  void add_use(const StreamRef& stream, Access access);

  Device& device_;
  od_memory memory_ = nullptr;
  uint64_t bytes_;
  bool is_external_ = false;
  bool read_only_ = false;
  bool is_frozen_ = false;
  bool is_mapped_ = false;
  bool may_delete_late_ = false;
  std::atomic<bool> is_exported_ = false;
  std::atomic<uint64_t> dropped_export_ = 0;
  std::unique_ptr<LazyElements> lazy_;
  od_deleter* deleter_ = nullptr;
  void* deleter_context_ = nullptr;
  std::atomic<uint64_t> version_ = 0;
  StreamUses uses_;
};

/// Over the caller's memory, as far as a tensor of `layout` at `offset` reaches.
StorageRef external_storage(Device& device, od_memory memory, uint64_t offset, const Layout& layout,
                            bool read_only);

}  // namespace opdock::core
