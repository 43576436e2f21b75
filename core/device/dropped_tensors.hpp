// Tensors that were shared through DLPack and dropped, while the device may still be using them.
//
// Note [Dropped tensors]
// Dropping one should not stall the host, so its memory is only given back later.
//
// The consumer of an export may have destroyed its stream by then, so no event can be recorded on
// it, and only a wait for the whole device shows that it has finished. One such wait serves many
// exports. It comes when they hold too much, when their memory is needed, or when one of them is
// used again.
//
// The work on an import is our own, so events show when its deleter may be called. A deleter may
// take its library's locks, so none is called in the middle of an allocation.
#pragma once

#include <opdock/c/tensor.h>

#include <list>

#include "base/process.hpp"
#include "device/stream.hpp"

namespace opdock::core {

/// Only a device with the interop extension gets any.
class DroppedTensors {
 public:
  struct Export {
    /// Keeps the memory, and the number, alive.
    std::shared_ptr<const void> owner;
    uint64_t bytes;
    /// Exports are numbered from 1 as they are dropped. This gets the latest one of its memory.
    std::atomic<uint64_t>* number;
    /// The memory is another library's, and goes back to it by a deleter.
    bool is_borrowed;
  };

  explicit DroppedTensors(Device& device) : device_(device) {}

  void keep_export(const Export& dropped);
  /// Waits for the device, unless it has been idle since the export with this number was dropped.
  void await_export(uint64_t number);
  /// Waits for the device if there are any. They stay if that fails, as it does while another
  /// library captures a graph.
  void release_exports() noexcept;

  /// False if the caller has to wait for the uses, and call the deleter, by itself.
  bool keep_import(const StreamUses& uses, uint64_t bytes, od_deleter* deleter,
                   void* context) noexcept;
  /// Calls the deleters of those whose work has finished.
  void release_finished_imports() noexcept;

  /// Waits for all of both kinds.
  void release_all();

 private:
  struct Import {
    std::list<Event> events;
    uint64_t bytes;
    od_deleter* deleter;
    void* context;
  };

  bool is_too_much(size_t count, uint64_t bytes) const;

  Device& device_;
  ForkSafeMutex mutex_;
  std::vector<Export> exports_;
  uint64_t export_bytes_ = 0;
  uint64_t last_dropped_ = 0;
  uint64_t last_awaited_ = 0;
  std::list<Import> imports_;
  uint64_t import_bytes_ = 0;
};

}  // namespace opdock::core
