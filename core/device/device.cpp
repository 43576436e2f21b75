#include "device/device.hpp"

#include <cstdlib>

#include "device/device_clock.hpp"

namespace opdock::core {
namespace {

std::atomic<Device*> newest_device = nullptr;

struct CurrentStreams : std::map<const Device*, StreamRef> {};

}  // namespace

Device::Device(const Backend& backend, std::string name, const od_device_info* given)
    : od_device{std::move(name), {this}},
      backend_(backend),
      given_(given),
      streams_(backend.streams.value_or(od_streams_extension{})) {
  read_description();
  older_ = newest_device;
  while (!newest_device.compare_exchange_weak(older_, this)) {
  }
  // Exit handlers run newest first, so this one precedes those of the plugin and of its driver.
  at_process_exit(finish_all);
}

void Device::finish_all() noexcept {
  if (libraries_are_unloading()) return;
  od_status_free(guard([] {
    for (Device* device = newest_device; device != nullptr; device = device->older_) {
      for (const StreamRef& stream : device->live_streams()) stream->drain();
    }
  }));
  process_is_exiting = true;
}

std::span<const od_kernel> Device::kernels(std::string_view operator_name) const {
  const KernelTable& table = kernels_.empty() ? backend_.kernels : kernels_;
  const auto found = table.find(operator_name);
  if (found == table.end()) return {};
  return found->second;
}

std::optional<uint64_t> Device::free_bytes() const {
  if (table().query_free_bytes != nullptr && !lost_in_fork()) {
    uint64_t bytes = 0;
    check(table().query_free_bytes(info_.handle, &bytes), name());
    return bytes;
  }
  if (info_.total_memory == 0) return std::nullopt;
  return info_.total_memory - std::min(allocator_.reserved_bytes(), info_.total_memory);
}

std::optional<uint64_t> Device::room() const {
  const std::optional<uint64_t> bytes = free_bytes();
  return bytes ? std::optional(*bytes + allocator_.cached_bytes()) : std::nullopt;
}

std::shared_ptr<const DeviceClock> Device::clock(const Stream& stream) {
  if (streams_.record_timed_event == nullptr || streams_.time_between == nullptr) return nullptr;
  std::unique_lock lock(streams_mutex_);
  std::shared_ptr<const DeviceClock> known = clock_;
  lock.unlock();
  if (known && known->is_current()) return known;
  known = std::make_shared<const DeviceClock>(stream);
  lock.lock();
  return clock_ = known;
}

void Device::check_usable() const {
  fix_options();
  if (!lost_in_fork()) return;
  fail(OD_DEVICE_ERROR,
       "{}: it was opened before this process was forked, and a driver does not survive that; "
       "open it only after the fork, or start the child with exec",
       name());
}

StreamRef Device::create_stream(std::optional<od_native_stream> native) {
  if (!has_streams()) return nullptr;
  auto stream = native ? std::make_shared<Stream>(*this, *native) : std::make_shared<Stream>(*this);
  const std::lock_guard lock(streams_mutex_);
  std::erase_if(live_streams_, [](const auto& known) { return known.expired(); });
  live_streams_.push_back(stream);
  return stream;
}

StreamRef Device::find_current_stream() {
  if (const CurrentStreams* current = per_thread<CurrentStreams>()) {
    const auto found = current->find(this);
    if (found != current->end() && found->second) return found->second;
  }
  const std::lock_guard lock(streams_mutex_);
  if (!default_stream_) {
    default_stream_ = std::make_shared<Stream>(*this);
    live_streams_.push_back(default_stream_);
  }
  return default_stream_;
}

void Device::set_current_stream(StreamRef stream) {
  if (CurrentStreams* current = per_thread<CurrentStreams>()) (*current)[this] = std::move(stream);
}

void Device::synchronize() {
  const std::vector<StreamRef> streams = live_streams();
  // All of them finish, even if the first has a fault to report.
  for (const StreamRef& stream : streams) stream->drain();
  dropped_tensors_.release_finished_imports();
  for (const StreamRef& stream : streams) stream->synchronize();
  check(orphaned_fault_.exchange(nullptr), name());
}

std::vector<StreamRef> Device::live_streams() {
  std::vector<StreamRef> streams;
  const std::lock_guard lock(streams_mutex_);
  for (const std::weak_ptr<Stream>& known : live_streams_) {
    if (StreamRef stream = known.lock()) streams.push_back(std::move(stream));
  }
  return streams;
}

}  // namespace opdock::core
