#include "conform/worker/driver.hpp"

#include <algorithm>

#include "conform/worker/case.hpp"

namespace opdock::conform {

void check_call(od_status* status, std::string_view function) {
  if (status == nullptr) return;
  const detail::Owned<od_status, od_status_free> owned(status);
  throw Error(od_status_code(status), fmt::format("{}: {}", function, od_status_message(status)));
}

Driver::Driver(const Subject& subject)
    : subject_(subject),
      info_(subject.device.info()),
      streams_(subject.streams.value_or(od_streams_extension{})) {
  if (subject.streams) check_call(streams_.create_stream(info_.handle, &stream_), "create_stream");
}

Driver::~Driver() {
  drain();
  if (subject_.streams) streams_.destroy_stream(info_.handle, stream_);
}

Memory Driver::allocate(uint64_t bytes) const {
  if (bytes > info_.max_allocation)
    throw Skip(fmt::format("it needs {} bytes, more than the device's largest allocation", bytes));
  od_memory memory = nullptr;
  check_call(subject_.table.allocate(info_.handle, bytes, &memory), "allocate");
  return {memory,
          [free = subject_.table.free, device = info_.handle](void* used) { free(device, used); }};
}

FarMemory Driver::far_memory() const {
  static const FarMemory far = [&] {
    for (const uint64_t start : {uint64_t{1} << 32, uint64_t{1} << 31}) {
      const uint64_t bytes = start + FarMemory::room;
      if (!subject_.can_spare(bytes)) continue;
      FarMemory found{nullptr, start};
      od_status* status = subject_.table.allocate(info_.handle, bytes, &found.memory);
      if (status == nullptr) return found;
      od_status_free(status);
    }
    return FarMemory{};
  }();
  if (far.start == 0) throw Skip("the device has no room to spare for an allocation of over 2 GiB");
  return far;
}

void Driver::copy_in(od_memory target, uint64_t offset, Bytes source) const {
  if (source.empty()) return;
  check_call(
      subject_.table.copy_in(info_.handle, stream_, target, offset, source.data(), source.size()),
      "copy_in");
  // Through a volatile pointer, or the compiler would drop a write to what is about to be freed.
  std::byte* volatile spoilt = source.data();
  std::fill_n(spoilt, source.size(), std::byte{0xdd});
}

void Driver::copy_out(std::span<std::byte> target, od_memory source, uint64_t offset) const {
  if (target.empty()) return;
  check_call(
      subject_.table.copy_out(info_.handle, stream_, target.data(), source, offset, target.size()),
      "copy_out");
}

Bytes Driver::read(od_memory source, uint64_t offset, uint64_t bytes) const {
  Bytes target(bytes);
  copy_out(target, source, offset);
  return target;
}

void Driver::synchronize() const {
  if (subject_.streams) check_call(streams_.synchronize(info_.handle, stream_), "synchronize");
}

void Driver::drain() const noexcept {
  if (subject_.streams) od_status_free(streams_.synchronize(info_.handle, stream_));
}

DriverEvent Driver::record_event() const {
  od_event_handle event = nullptr;
  check_call(streams_.record_event(info_.handle, stream_, &event), "record_event");
  return {event, [destroy = streams_.destroy_event, device = info_.handle](void* used) {
            destroy(device, used);
          }};
}

bool Driver::is_done(const DriverEvent& event) const {
  uint32_t done = 2;
  check_call(streams_.query_event(info_.handle, event.get(), &done), "query_event");
  require(done <= 1, "query_event must set `done` to 0 or 1");
  return done == 1;
}

void Driver::wait(const DriverEvent& event) const {
  check_call(streams_.wait_event(info_.handle, stream_, event.get()), "wait_event");
}

}  // namespace opdock::conform
