/* The streams extension, for devices that work while the host goes on.
 *
 * Without it, everything a plugin is asked to do has happened when the function returns. With it,
 * kernels and copies are queued: in order within a stream, in no order between streams.
 *
 * A kernel that finds a fault after `run` has returned records it in its stream's error word. The
 * next `synchronize` or `copy_out` on that stream returns the fault and clears the word. */
#ifndef OPDOCK_ABI_STREAMS_H
#define OPDOCK_ABI_STREAMS_H

#include <opdock/abi/types.h>

#define OD_EXTENSION_STREAMS "streams"

/* The functions of ABI 1.0 are required. */
typedef struct od_streams_extension {
  uint32_t struct_size;
  /* The host owns the stream until `destroy_stream`, which it calls only on an idle one. */
  od_status* (*create_stream)(od_device_handle device, od_stream_handle* stream);
  void (*destroy_stream)(od_device_handle device, od_stream_handle stream);
  /* Returns when all that was queued has finished. */
  od_status* (*synchronize)(od_device_handle device, od_stream_handle stream);

  /* Makes an event that completes with the work queued so far. The host owns it until
   * `destroy_event`, which may come while it is pending or awaited. It may outlive its stream. */
  od_status* (*record_event)(od_device_handle device, od_stream_handle stream,
                             od_event_handle* event);
  void (*destroy_event)(od_device_handle device, od_event_handle event);
  /* Sets `done` to 0 or 1, without waiting. */
  od_status* (*query_event)(od_device_handle device, od_event_handle event, uint32_t* done);
  /* Holds back what is queued on `stream` from now on, until the event completes. */
  od_status* (*wait_event)(od_device_handle device, od_stream_handle stream, od_event_handle event);

  /* Since ABI 1.1. With both of these, traces and profiles have the device's own times. */

  /* As `record_event`, but the event also notes when it completes. It too ends with
   * `destroy_event`. */
  od_status* (*record_timed_event)(od_device_handle device, od_stream_handle stream,
                                   od_event_handle* event);
  /* Waits for two timed events, which may be of different streams, and gives the time from the
   * first to the second. */
  od_status* (*time_between)(od_device_handle device, od_event_handle first, od_event_handle second,
                             int64_t* nanoseconds);
} od_streams_extension;

#endif
