#include "device/dropped_tensors.hpp"

#include "device/device.hpp"

namespace opdock::core {

bool DroppedTensors::is_too_much(size_t count, uint64_t bytes) const {
  const uint64_t total = device_.info().total_memory;
  return count > 1024 || bytes > (total != 0 ? total / 32 : uint64_t{64} << 20);
}

void DroppedTensors::keep_export(const Export& dropped) {
  std::unique_lock lock(mutex_);
  *dropped.number = ++last_dropped_;
  if (std::ranges::find(exports_, dropped.number, &Export::number) == exports_.end()) {
    exports_.push_back(dropped);
    export_bytes_ += dropped.bytes;
  }
  // The next use goes unnoticed without streams, or where the host can reach the memory by
  // itself. A deleter must not be left to an allocation.
  const bool is_due = !device_.has_streams() || device_.has_addresses() || dropped.is_borrowed ||
                      is_too_much(exports_.size(), export_bytes_);
  lock.unlock();
  if (is_due) release_exports();
}

void DroppedTensors::await_export(uint64_t number) {
  std::unique_lock lock(mutex_);
  if (number <= last_awaited_) return;
  const uint64_t covered = last_dropped_;
  lock.unlock();
  device_.call(device_.interop().wait_idle);
  lock.lock();
  last_awaited_ = std::max(last_awaited_, covered);
}

void DroppedTensors::release_exports() noexcept {
  if (!device_.can_clean_up()) return;
  od_status_free(guard([&] {
    // Declared first, so that they are destroyed without the lock.
    std::vector<Export> released;
    std::unique_lock lock(mutex_);
    if (exports_.empty()) return;
    const uint64_t newest = last_dropped_;
    lock.unlock();
    await_export(newest);
    lock.lock();
    released.reserve(exports_.size());
    for (Export& each : exports_) {
      if (*each.number > last_awaited_) continue;
      export_bytes_ -= each.bytes;
      released.push_back(std::move(each));
    }
    std::erase_if(exports_, [](const Export& each) { return !each.owner; });
  }));
}

bool DroppedTensors::keep_import(const StreamUses& uses, uint64_t bytes, od_deleter* deleter,
                                 void* context) noexcept {
  if (!device_.can_clean_up()) return false;
  release_finished_imports();
  bool is_kept = false;
  od_status_free(guard([&] {
    Import import{{}, bytes, deleter, context};
    for (const StreamRef& stream : uses.all()) {
      import.events.emplace_back(*stream);
      // The producer may still have the tensor, and write to it next. Which stream it would use is
      // not known, but most libraries use the default one.
      device_.call(device_.interop().hold_back_native, stream->handle(), od_native_stream{0});
    }
    const std::lock_guard lock(mutex_);
    if (is_too_much(imports_.size() + 1, import_bytes_ + bytes)) return;
    imports_.push_back(std::move(import));
    import_bytes_ += bytes;
    is_kept = true;
  }));
  return is_kept;
}

void DroppedTensors::release_finished_imports() noexcept {
  if (!device_.can_clean_up()) return;
  std::list<Import> finished;
  od_status_free(guard([&] {
    const std::lock_guard lock(mutex_);
    // They mostly finish in order, so asking about the later ones would only cost time.
    while (!imports_.empty() && std::ranges::all_of(imports_.front().events, &Event::is_done)) {
      import_bytes_ -= imports_.front().bytes;
      finished.splice(finished.end(), imports_, imports_.begin());
    }
  }));
  for (const Import& import : finished) import.deleter(import.context);
}

void DroppedTensors::release_all() {
  std::unique_lock lock(mutex_);
  const bool has_imports = !imports_.empty();
  lock.unlock();
  if (has_imports) {
    for (const StreamRef& stream : device_.live_streams()) stream->drain();
    release_finished_imports();
  }
  release_exports();
}

}  // namespace opdock::core
