/* The graphs extension: the kernels of a plan are captured once, and replayed as one launch.
 * It needs the streams and peer copy extensions, by which inputs and outputs reach a graph.
 *
 * The host captures only calls that have already run once, on the capturing thread and for the
 * same stream, and none with an OD_DYNAMIC output. It keeps their memory and prepared state in
 * place for as long as it may launch the graph. If any step of a capture fails, a kernel's `run`
 * included, the host goes on with plain launches. */
#ifndef OPDOCK_ABI_GRAPHS_H
#define OPDOCK_ABI_GRAPHS_H

#include <opdock/abi/types.h>

#define OD_EXTENSION_GRAPHS "graphs"

typedef void* od_graph_handle;

/* Every function is required. */
typedef struct od_graphs_extension {
  uint32_t struct_size;
  /* Gives a stand-in for `stream`. A kernel that is run on it is noted, and not executed. `stream`
   * itself stays open to other threads. Until `end_capture`, the calling thread calls nothing of
   * the plugin's but kernels on the stand-in, and no other thread sees that handle. */
  od_status* (*begin_capture)(od_device_handle device, od_stream_handle stream,
                              od_stream_handle* stand_in);
  /* Follows each `begin_capture` that succeeded, on its thread, and frees the stand-in even if it
   * fails. The host owns the graph until `destroy_graph`. */
  od_status* (*end_capture)(od_device_handle device, od_stream_handle stand_in,
                            od_graph_handle* graph);
  /* Queues the noted kernels, in order. `stream` is the one that `begin_capture` was given, so a
   * graph may hold the address of its error word. One thread at a time launches a graph. */
  od_status* (*launch_graph)(od_device_handle device, od_stream_handle stream,
                             od_graph_handle graph);
  /* Launches may be pending, and must still happen. The graph's stream is alive. */
  void (*destroy_graph)(od_device_handle device, od_graph_handle graph);
} od_graphs_extension;

#endif
