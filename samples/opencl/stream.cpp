#include "stream.hpp"

#include <opdock/sdk/host.hpp>

namespace opencl {
namespace {

using opdock::sdk::guard;

/// As in cl/movement.cl.
struct Fault {
  cl_long index;
  cl_long extent;
  cl_int is_set;
};

od_status* create_stream(od_device_handle device, od_stream_handle* stream) {
  return guard([&] { *stream = new Stream(device_of(device)); });
}

void destroy_stream(od_device_handle /*device*/, od_stream_handle stream) {
  delete &stream_of(stream);
}

od_status* synchronize(od_device_handle /*device*/, od_stream_handle stream) {
  return guard([&] { stream_of(stream).synchronize(); });
}

od_status* record_event(od_device_handle /*device*/, od_stream_handle stream,
                        od_event_handle* event) {
  return guard([&] {
    cl_command_queue queue = stream_of(stream).queue();
    cl_event marker = nullptr;
    check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "record an event");
    Owned<cl_event> owned(marker);
    // A driver may hold work back until a flush, and whoever waits for the event would hang.
    check(clFlush(queue), "flush a queue");
    *event = owned.release();
  });
}

void destroy_event(od_device_handle /*device*/, od_event_handle event) {
  clReleaseEvent(static_cast<cl_event>(event));
}

od_status* query_event(od_device_handle /*device*/, od_event_handle event, uint32_t* done) {
  return guard([&] {
    cl_int state = CL_QUEUED;
    check(clGetEventInfo(static_cast<cl_event>(event), CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof(state), &state, nullptr),
          "query an event");
    if (state < 0) check(state, "finish the work before an event");
    *done = state == CL_COMPLETE ? 1 : 0;
  });
}

od_status* wait_event(od_device_handle /*device*/, od_stream_handle stream, od_event_handle event) {
  return guard([&] {
    auto* const awaited = static_cast<cl_event>(event);
    check(clEnqueueBarrierWithWaitList(stream_of(stream).queue(), 1, &awaited, nullptr),
          "wait for an event");
  });
}

}  // namespace

Stream::Stream(Device& device)
    : queue_(device.create_queue()), error_word_(device.allocate(sizeof(Fault))) {
  clear_error_word();
}

void Stream::clear_error_word() {
  const Fault none{};
  check(clEnqueueWriteBuffer(queue(), error_word(), CL_TRUE, 0, sizeof(none), &none, 0, nullptr,
                             nullptr),
        "clear the error word");
}

void Stream::synchronize() {
  const std::lock_guard lock(error_mutex_);
  // The queue is in order, so a blocking read also waits for all that came before it.
  Fault fault{};
  check(clEnqueueReadBuffer(queue(), error_word(), CL_TRUE, 0, sizeof(fault), &fault, 0, nullptr,
                            nullptr),
        "finish the queued work");
  if (fault.is_set == 0) return;
  clear_error_word();
  throw opdock::Error(OD_OUT_OF_RANGE, "the index " + std::to_string(fault.index) +
                                           " is out of range for an axis of " +
                                           std::to_string(fault.extent));
}

const od_streams_extension streams_extension{.struct_size = sizeof(od_streams_extension),
                                             .create_stream = create_stream,
                                             .destroy_stream = destroy_stream,
                                             .synchronize = synchronize,
                                             .record_event = record_event,
                                             .destroy_event = destroy_event,
                                             .query_event = query_event,
                                             .wait_event = wait_event};

}  // namespace opencl
