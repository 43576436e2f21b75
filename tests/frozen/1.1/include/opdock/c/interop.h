/* Tensors and streams shared with other libraries, through DLPack 1.x.
 *
 * Include this header by name. It goes with any version of dlpack.h, or none. A device takes part
 * if it works in host memory or has the interop extension; any other gives OD_UNSUPPORTED. */
#ifndef OPDOCK_C_INTEROP_H
#define OPDOCK_C_INTEROP_H

#include <opdock/abi/interop.h>
#include <opdock/c/tensor.h>

struct DLManagedTensorVersioned;

/* The fields of a DLDevice. */
OD_API od_status* od_device_to_dlpack(od_device* device, int32_t* type, int32_t* id);
/* For host memory, the default device if that works in it; else the best one that does. */
OD_API od_status* od_device_from_dlpack(int32_t type, int32_t id, od_device** device);

/* Flags of od_tensor_from_dlpack. */
enum { OD_DLPACK_NO_COPY = 1 };

/* A tensor over the memory of `managed`, read-only if that is. Elements with a negative stride or
 * without their alignment are copied instead, or with OD_DLPACK_NO_COPY give OD_UNSUPPORTED.
 * That copy is read-only, since a write to it would not reach the producer.
 * `device` may be NULL, for that of od_device_from_dlpack. The producer must have ordered its work
 * before that device's current stream. On success, and only then, this takes over `managed`, and
 * calls its deleter, on any thread, when nothing uses the memory any more. */
OD_API od_status* od_tensor_from_dlpack(od_device* device, struct DLManagedTensorVersioned* managed,
                                        uint32_t flags, od_tensor** tensor);

/* For od_tensor_to_dlpack: the consumer orders its work by itself. */
#define OD_NO_NATIVE_STREAM ((od_native_stream)(-1))

/* Shares the elements, until the consumer calls the deleter. What is queued on `consumer` from now
 * on follows the work that produces them. Unless `consumer` is the current stream, the memory
 * is not used or reused after the deleter until the device has been idle. The wait for that is put
 * off as long as possible. */
OD_API od_status* od_tensor_to_dlpack(od_tensor* tensor, od_native_stream consumer,
                                      struct DLManagedTensorVersioned** managed);

/* A stream whose work goes to another library's. That one must live as long as the process, since
 * cached memory remembers the streams that used it. */
OD_API od_status* od_stream_from_native(od_device* device, od_native_stream native,
                                        od_stream** stream);
/* Valid while the stream is. OD_NO_NATIVE_STREAM on a device that has none to show. */
OD_API od_status* od_stream_to_native(od_stream* stream, od_native_stream* native);

#endif
