// The current device, streams and events, as PyTorch's device guard asks for them.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "devices.hpp"
#include "errors.hpp"

namespace opdock::pytorch {
namespace {

using StreamHandle = detail::Owned<od_stream, od_stream_destroy>;

/// PyTorch never destroys a stream, so new ones come from a pool in turn, as they do for CUDA.
/// The id 0 is the device's default stream.
class StreamPool {
 public:
  static StreamPool& of(c10::DeviceIndex index) {
    // Never destroyed, since autograd's threads outlive static objects.
    static auto& pools = *new std::array<StreamPool, max_devices>;
    return pools.at(index);
  }

  c10::StreamId next_id() { return 1 + turns_++ % size; }

  od_stream* at(Device device, c10::StreamId id) {
    TORCH_CHECK(id >= 0 && id <= size, id, " is no id of a stream of ", device.name());
    const std::lock_guard lock(mutex_);
    if (!streams_[0]) {
      // Until now this bridge has made no other stream current.
      streams_[0].reset(detail::result_of<od_stream*>(od_stream_get_current, device.raw()));
    }
    if (!streams_[id])
      streams_[id].reset(detail::result_of<od_stream*>(od_stream_create, device.raw()));
    return streams_[id].get();
  }

 private:
  static constexpr c10::StreamId size = 32;

  std::mutex mutex_;
  std::atomic<c10::StreamId> turns_ = 0;
  std::array<StreamHandle, size + 1> streams_;
};

od_stream* handle_of(const c10::Stream& stream) {
  const c10::DeviceIndex index = index_of(stream.device());
  return StreamPool::of(index).at(device_at(index), stream.id());
}

Event event_after(const c10::Stream& stream) {
  return Event(detail::result_of<od_event*>(od_stream_record, handle_of(stream)));
}

struct RecordedEvent {
  c10::Stream stream;
  Event event;
  /// opdock's events hold no time. So a timed one waits for its stream, and reads the host's clock.
  std::optional<std::chrono::steady_clock::time_point> time;

  static RecordedEvent& at(void* handle) { return *static_cast<RecordedEvent*>(handle); }
};

class DeviceGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return device_type; }
  c10::DeviceIndex deviceCount() const noexcept override { return max_devices; }

  c10::Device getDevice() const override { return {device_type, current_index()}; }
  void setDevice(c10::Device device) const override { current_index() = index_of(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index() && device.index() < max_devices) current_index() = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {device_type, std::exchange(current_index(), index_of(device))};
  }
  void synchronizeDevice(const c10::DeviceIndex index) const override {
    with_torch_errors([&] { device_at(index_of({device_type, index})).synchronize(); });
  }

  c10::Stream getStream(c10::Device device) const override {
    return stream_on(device, current_id(device));
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_on(device, 0); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return stream_on(device, StreamPool::of(index_of(device)).next_id());
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    if (stream.id() != previous.id()) {
      check(od_stream_set_current(device_at(index_of(stream.device())).raw(), handle_of(stream)));
      current_id(stream.device()) = stream.id();
    }
    return previous;
  }
  bool queryStream(const c10::Stream& stream) const override {
    // An event that is recorded now may stay pending for a while even on an idle stream, and then
    // a caller that polls would never see the end.
    synchronizeStream(stream);
    return true;
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    with_torch_errors([&] { check(od_stream_synchronize(handle_of(stream))); });
  }

  void record(void** handle, const c10::Stream& stream, const c10::DeviceIndex index,
              const c10::EventFlag flag) const override {
    auto recorded = std::make_unique<RecordedEvent>(RecordedEvent{stream, event_after(stream)});
    if (flag != c10::EventFlag::PYTORCH_DEFAULT) {
      synchronizeStream(stream);
      recorded->time = std::chrono::steady_clock::now();
    }
    destroyEvent(std::exchange(*handle, recorded.release()), index);
  }
  void destroyEvent(void* handle, const c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<RecordedEvent*>(handle);
  }
  void block(void* handle, const c10::Stream& stream) const override {
    if (handle == nullptr) return;
    const RecordedEvent& recorded = RecordedEvent::at(handle);
    // A device cannot wait for another's event, so the host does.
    if (recorded.stream.device() != stream.device()) return synchronizeEvent(handle);
    check(od_stream_wait(handle_of(stream), recorded.event.raw()));
  }
  bool queryEvent(void* handle) const override {
    return handle == nullptr || RecordedEvent::at(handle).event.done();
  }
  void synchronizeEvent(void* handle) const override {
    if (queryEvent(handle)) return;
    const RecordedEvent& recorded = RecordedEvent::at(handle);
    // A stream of its own, so that the wait does not include work that was queued after the event.
    const Stream waiter(device_at(index_of(recorded.stream.device())));
    waiter.wait(recorded.event);
    with_torch_errors([&] { waiter.synchronize(); });
  }
  double elapsedTime(void* first, void* second, const c10::DeviceIndex /*index*/) const override {
    const auto start = first != nullptr ? RecordedEvent::at(first).time : std::nullopt;
    const auto end = second != nullptr ? RecordedEvent::at(second).time : std::nullopt;
    if (start && end) return std::chrono::duration<double, std::milli>(*end - *start).count();
    TORCH_CHECK(false, "both events must be made with enable_timing=True, and be recorded");
  }

 private:
  static c10::Stream stream_on(c10::Device device, c10::StreamId id) {
    return c10::Stream(c10::Stream::UNSAFE, {device_type, index_of(device)}, id);
  }
  static c10::StreamId& current_id(c10::Device device) {
    thread_local std::array<c10::StreamId, max_devices> ids{};
    return ids[index_of(device)];
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, DeviceGuard);

}  // namespace
}  // namespace opdock::pytorch
