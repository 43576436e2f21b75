#include <chrono>
#include <utility>

#include "host/call_log.hpp"
#include "host/machine.hpp"

using namespace gpusim;

struct gpusim::Event {
  int device;
  bool is_timed;
  Marker marker;
  /// Of a timed event that has been recorded: when its stream got there.
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
  bool was_queried = false;
};

namespace {

Event& event_of(cudaEvent_t handle) {
  if (handle == nullptr) throw Fault{cudaErrorInvalidResourceHandle, "the event is null"};
  return *handle;
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api_call([&](Machine& state) {
    auto& streams = state.devices[current_device()].streams;
    std::erase_if(streams, [](auto& each) { return each->destroyed && each->end().is_reached(); });
    const bool blocking = (flags & cudaStreamNonBlocking) == 0;
    *stream = streams.emplace_back(std::make_shared<Stream>(current_device(), blocking)).get();
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api_call([&](Machine& state) {
    if (stream == nullptr) throw Fault{cudaErrorInvalidResourceHandle, "the stream is null"};
    Stream& found = state.stream(stream);
    found.destroyed = true;
    found.capture.reset();
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api_call([&](Machine& state) {
    Stream& found = state.stream(stream);
    found.forbid_in_capture("cudaStreamSynchronize");
    state.forbid_in_capture("cudaStreamSynchronize");
    log_wait("cudaStreamSynchronize");
    // This brings in the waits between the default stream and the blocking ones.
    found.submit([] {});
    found.end().reach();
    state.report_fault(found.device);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api_call([&](Machine& state) {
    Stream& found = state.stream(stream);
    found.forbid_in_capture("cudaStreamWaitEvent");
    found.submit([marker = event_of(event).marker] { marker.reach(); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api_call([&](Machine&) {
    *event = new Event{current_device(), (flags & cudaEventDisableTiming) == 0};
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api_call([&](Machine&) { delete &event_of(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api_call([&](Machine& state) {
    Stream& found = state.current_device_stream(stream);
    found.forbid_in_capture("cudaEventRecord");
    if (event_of(event).device != found.device) {
      throw Fault{cudaErrorInvalidResourceHandle, "the event and the stream are on two devices"};
    }
    if (found.blocking) found.submit([] {});
    decltype(Event::time) time;
    if (event->is_timed) {
      time = std::make_shared<std::chrono::steady_clock::time_point>();
      found.submit([time] { *time = std::chrono::steady_clock::now(); });
    }
    *event = {found.device, event->is_timed, found.end(), time};
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool is_done = false;
  const cudaError_t error = api_call([&](Machine& state) {
    state.forbid_in_capture("cudaEventQuery");
    const Marker& marker = event_of(event).marker;
    if (std::exchange(event->was_queried, true) && !marker.is_reached()) {
      marker.stream.lock()->step();
    }
    is_done = marker.is_reached();
  });
  return error == cudaSuccess && !is_done ? cudaErrorNotReady : error;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api_call([&](Machine& state) {
    state.forbid_in_capture("cudaEventSynchronize");
    if (!event_of(event).marker.is_reached()) log_wait("cudaEventSynchronize");
    event->marker.reach();
    state.report_fault(event->device);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  bool are_done = false;
  const cudaError_t error = api_call([&](Machine&) {
    if (!event_of(start).time || !event_of(end).time)
      throw Fault{cudaErrorInvalidResourceHandle, "an event is not timed, or was never recorded"};
    are_done = start->marker.is_reached() && end->marker.is_reached();
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
  return error == cudaSuccess && !are_done ? cudaErrorNotReady : error;
}
