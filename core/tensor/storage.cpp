#include "tensor/storage.hpp"

namespace opdock::core {

Storage::Storage(Device& device, uint64_t bytes, const StreamRef& stream)
    : device_(device), bytes_(bytes), uses_{stream, {}} {
  if (!device.is_host()) device.check_usable();
  if (bytes != 0) {
    memory_ = device.allocator().allocate(bytes, stream);
  } else if (device.has_addresses()) {
    // Kernels add offsets to an address before they find that there is nothing to read.
    alignas(4096) static std::byte nowhere;
    memory_ = &nowhere;
  }
}

Storage::Storage(Device& device, od_memory memory, uint64_t bytes, bool read_only)
    : device_(device), memory_(memory), bytes_(bytes), is_external_(true), read_only_(read_only) {}

Storage::Storage(Device& device, uint64_t bytes, std::unique_ptr<LazyElements> lazy)
    : Storage(device, od_memory{}, bytes, true) {
  lazy_ = std::move(lazy);
  freeze();
}

Storage::~Storage() {
  if (is_external_) {
    if (may_delete_late_ &&
        device_.dropped_tensors().keep_import(uses_, bytes_, deleter_, deleter_context_))
      return;
    uses_.drain();
    if (deleter_ != nullptr) deleter_(deleter_context_);
  } else if (bytes_ != 0) {
    device_.allocator().free(memory_, bytes_, uses_);
  }
}

void Storage::add_use(const StreamRef& stream, Access access) {
  // A consumer that has let go of an export may still be reading or writing it.
  if (dropped_export_ != 0 && !read_only_) device_.dropped_tensors().await_export(dropped_export_);
  const std::lock_guard lock(device_.order_mutex());
  uses_.add(stream, access);
}

StreamRef Storage::producer() {
  if (!device_.has_streams()) return nullptr;
  std::unique_lock lock(device_.order_mutex());
  StreamRef writer = uses_.writer;
  lock.unlock();
  return writer ? writer : device_.current_stream();
}

StorageRef external_storage(Device& device, od_memory memory, uint64_t offset, const Layout& layout,
                            bool read_only) {
  if (memory == nullptr && layout.span_bytes() != 0) refuse("the memory to wrap is NULL");
  if (offset > max_bytes) refuse("the offset {} is over the limit of 2^58 bytes", offset);
  return std::make_shared<Storage>(device, memory, offset + layout.span_bytes(), read_only);
}

}  // namespace opdock::core
