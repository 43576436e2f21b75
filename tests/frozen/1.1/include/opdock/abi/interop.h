/* The interop extension: memory and streams shared with other libraries that use the same driver.
 *
 * Without it, only a device that works in host memory can share tensors. "Native" values are
 * written as DLPack and its Python protocol write them for the device's type. */
#ifndef OPDOCK_ABI_INTEROP_H
#define OPDOCK_ABI_INTEROP_H

#include <opdock/abi/types.h>

#define OD_EXTENSION_INTEROP "interop"

/* A driver's stream as a number, such as a cudaStream_t. 0 is the driver's default stream. */
typedef intptr_t od_native_stream;

typedef struct od_interop_extension {
  uint32_t struct_size;

  /* These four are required. */

  /* Gives the fields of the device's DLDevice. */
  void (*identify)(od_device_handle device, int32_t* dlpack_type, int32_t* dlpack_id);
  /* Names the place `native_offset` bytes from `native`, which may be before it. `memory` must be
   * as aligned as an allocation. It is borrowed: the host neither frees nor caches it. */
  od_status* (*import_memory)(od_device_handle device, void* native, int64_t native_offset,
                              od_memory* memory, uint64_t* offset);
  /* The reverse, for allocated and imported memory alike. Where `native` is an address, make
   * `native_offset` 0, since some libraries ignore it. */
  od_status* (*export_memory)(od_device_handle device, od_memory memory, uint64_t offset,
                              void** native, uint64_t* native_offset);
  /* Returns when the device has finished all queued work, that of other libraries too. The host
   * calls it before it reuses exported memory. It leaves the streams' error words alone. */
  od_status* (*wait_idle)(od_device_handle device);

  /* These three are required with the streams extension. */

  /* As `create_stream`, but the work goes to `native`, which `destroy_stream` leaves alive. */
  od_status* (*import_stream)(od_device_handle device, od_native_stream native,
                              od_stream_handle* stream);
  od_native_stream (*export_stream)(od_device_handle device, od_stream_handle stream);
  /* Holds back what is queued on `native` from now on, until the work so far on `stream` is done.
   */
  od_status* (*hold_back_native)(od_device_handle device, od_stream_handle stream,
                                 od_native_stream native);
} od_interop_extension;

#endif
