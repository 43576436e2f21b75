/* The peer copy extension: copies within and between a plugin's devices that bypass the host.
 *
 * Without it, a tensor moves from one device to another through `copy_out` and `copy_in`. */
#ifndef OPDOCK_ABI_PEER_COPY_H
#define OPDOCK_ABI_PEER_COPY_H

#include <opdock/abi/types.h>

#define OD_EXTENSION_PEER_COPY "peer_copy"

/* One end of a copy. The host owns it. */
typedef struct od_copy_end {
  uint32_t struct_size;
  od_device_handle device;
  od_stream_handle stream; /* Of that device; NULL without the streams extension. */
  od_memory memory;
  uint64_t offset; /* In bytes. */
} od_copy_end;

typedef struct od_peer_copy_extension {
  uint32_t struct_size;
  /* Required. The copy follows the earlier work of both streams, and precedes their later work; it
   * need not have finished on return. The ends may share a device or a stream, and never overlap.
   * `bytes` is never 0. A fault stays in the error word of its own stream. Between two devices,
   * OD_DECLINED sends the bytes through the host. */
  od_status* (*copy)(const od_copy_end* target, const od_copy_end* source, uint64_t bytes);
} od_peer_copy_extension;

#endif
