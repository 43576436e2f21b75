#include "runtime/streams.hpp"

#include <atomic>

#include "runtime/errors.hpp"

namespace opdock::gpu {
namespace {

struct Stream : Queue {
  OwnedStream owned;
  ErrorWords::Word word{};
  std::mutex fault_mutex;
};

Stream& stream_from(od_stream_handle handle) {
  return static_cast<Stream&>(*static_cast<Queue*>(handle));
}

cudaEvent_t event_from(od_event_handle handle) { return static_cast<cudaEvent_t>(handle); }

OwnedEvent record_new_event(cudaStream_t stream, unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  OwnedEvent owned(event);
  check(cudaEventRecord(event, stream), "recording an event");
  return owned;
}

od_status* create_stream(od_device_handle device, od_stream_handle* handle) {
  return guard_on_card(device, [&](Card& card) {
    OwnedStream owned = make_stream();
    *handle = borrow_stream(card, owned.get());
    stream_from(*handle).owned = std::move(owned);
  });
}

void destroy_stream(od_device_handle device, od_stream_handle handle) {
  guard_quietly_on_card(device, [&](Card& card) {
    const std::unique_ptr<Stream> stream(&stream_from(handle));
    card.error_words.give_back(stream->word);
    card.counters.give_back(stream->counters);
  });
}

od_status* synchronize(od_device_handle device, od_stream_handle stream) {
  return guard_on_card(device, [&](Card&) { finish(stream); });
}

od_status* record_event(od_device_handle device, od_stream_handle stream, od_event_handle* event) {
  return guard_on_card(device, [&](Card&) { *event = mark(queue_of(stream).stream).release(); });
}

void destroy_event(od_device_handle device, od_event_handle event) {
  guard_quietly_on_card(device, [&](Card&) { Destroy()(event_from(event)); });
}

od_status* query_event(od_device_handle device, od_event_handle event, uint32_t* done) {
  return guard_on_card(device, [&](Card&) {
    const cudaError_t answer = cudaEventQuery(event_from(event));
    *done = static_cast<uint32_t>(answer == cudaSuccess);
    if (answer == cudaErrorNotReady) return forget_last_error();
    check(answer, "querying an event");
  });
}

od_status* wait_event(od_device_handle device, od_stream_handle stream, od_event_handle event) {
  return guard_on_card(device,
                       [&](Card&) { hold_back(queue_of(stream).stream, event_from(event)); });
}

od_status* record_timed_event(od_device_handle device, od_stream_handle stream,
                              od_event_handle* event) {
  return guard_on_card(device, [&](Card&) {
    *event = record_new_event(queue_of(stream).stream, cudaEventDefault).release();
  });
}

od_status* time_between(od_device_handle device, od_event_handle first, od_event_handle second,
                        int64_t* nanoseconds) {
  return guard_on_card(device, [&](Card&) {
    for (od_event_handle event : {first, second})
      check(cudaEventSynchronize(event_from(event)), "waiting for an event");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, event_from(first), event_from(second)),
          "timing two events");
    *nanoseconds = static_cast<int64_t>(static_cast<double>(milliseconds) * 1e6);
  });
}

}  // namespace

void Destroy::operator()(cudaStream_t stream) const noexcept {
  check_quietly(cudaStreamDestroy(stream), "destroying a stream");
}

void Destroy::operator()(cudaEvent_t event) const noexcept {
  check_quietly(cudaEventDestroy(event), "destroying an event");
}

OwnedStream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return OwnedStream(stream);
}

OwnedEvent mark(cudaStream_t stream) { return record_new_event(stream, cudaEventDisableTiming); }

void hold_back(cudaStream_t stream, cudaEvent_t event) {
  check(cudaStreamWaitEvent(stream, event, 0), "making a stream wait");
}

od_stream_handle borrow_stream(Card& card, cudaStream_t stream) {
  auto made = std::make_unique<Stream>();
  made->word = card.error_words.take();
  made->counters = card.counters.take(stream);
  made->stream = stream;
  made->error_word = made->word.on_device;
  return static_cast<Queue*>(made.release());
}

void finish(od_stream_handle handle) {
  check(cudaStreamSynchronize(queue_of(handle).stream), "waiting for the device");
  report_fault(handle);
}

void report_fault(od_stream_handle handle) {
  Stream& stream = stream_from(handle);
  // Another thread's kernel may be running by now. It writes the flag last, and only if it is
  // clear.
  const std::lock_guard lock(stream.fault_mutex);
  volatile ErrorWord& word = *stream.word.on_host;
  if (word.is_set == 0) return;
  std::atomic_thread_fence(std::memory_order_acquire);
  const int64_t index = word.index;
  const int64_t extent = word.extent;
  std::atomic_thread_fence(std::memory_order_release);
  word.is_set = 0;
  throw Error(OD_OUT_OF_RANGE, "index " + std::to_string(index) +
                                   " is out of range for an axis of " + std::to_string(extent));
}

const od_streams_extension* streams_extension() {
  static constexpr od_streams_extension extension{.struct_size = sizeof(od_streams_extension),
                                                  .create_stream = create_stream,
                                                  .destroy_stream = destroy_stream,
                                                  .synchronize = synchronize,
                                                  .record_event = record_event,
                                                  .destroy_event = destroy_event,
                                                  .query_event = query_event,
                                                  .wait_event = wait_event,
                                                  .record_timed_event = record_timed_event,
                                                  .time_between = time_between};
  return &extension;
}

}  // namespace opdock::gpu
