/* Tensors: counted references to a strided view of device memory.
 *
 * A tensor's dtype, shape and strides never change. Threads may share one; ordering a write with
 * other uses of the same elements is up to the caller. Each tensor that a function hands over is
 * the caller's to release. A NULL device means the default one, as in od_device_open. In memory or
 * bytes that the caller gives, a bool is true unless it is 0. */
#ifndef OPDOCK_C_TENSOR_H
#define OPDOCK_C_TENSOR_H

#include <opdock/abi/value.h>
#include <opdock/c/device.h>

/* A row-major tensor of garbage. */
OD_API od_status* od_tensor_empty(od_device* device, od_dtype dtype, uint32_t rank,
                                  const int64_t* shape, od_tensor** tensor);
/* A row-major copy of `bytes` bytes, which must be exactly its size. */
OD_API od_status* od_tensor_from_bytes(od_device* device, od_dtype dtype, uint32_t rank,
                                       const int64_t* shape, const void* data, uint64_t bytes,
                                       od_tensor** tensor);
/* A row-major tensor of `values`: a list of ints or floats, or one number for every element. An
 * integer dtype refuses a value that it cannot hold. */
OD_API od_status* od_tensor_from_values(od_device* device, od_dtype dtype, uint32_t rank,
                                        const int64_t* shape, od_value values, od_tensor** tensor);

/* Flags of od_tensor_wrap. */
enum {
  OD_WRAP_READ_ONLY = 1,
  /* The memory is a read-only mapping of a file that does not change, and the device works in host
   * memory. Pages that a plan has copied or packed are dropped from the resident set, to be read
   * again if need be. The tensor is read-only, and need not be aligned. */
  OD_WRAP_MAPPED_FILE = 2
};
typedef void od_deleter(void* context);

/* A tensor over the caller's memory, without a copy. `layout` gives the dtype, shape, strides (NULL
 * for row-major), memory and offset; the first element must be aligned to its size. On success,
 * `deleter`, unless NULL, is called once, on any thread, when nothing uses the memory any more. */
OD_API od_status* od_tensor_wrap(od_device* device, const od_operand* layout, uint32_t flags,
                                 od_deleter* deleter, void* context, od_tensor** tensor);

/* Since ABI 1.1. Writes the elements of a weight to `memory`, in row-major order. Its status is
 * passed on. */
typedef od_status* od_weight_filler(void* context, void* memory, uint64_t bytes);
/* Since ABI 1.1. A weight: a read-only tensor that the runtime owns, for the constants of plans.
 * `filler` is called once, before this returns. `device` must work in host memory.
 *
 * Once a plan has packed or uploaded a weight, that copy may be the only one. So a weight's
 * `memory` is NULL, and reading it may take the time to restore it. A call on weights and small
 * tensors alone may give another weight, which is computed when it is first needed. */
OD_API od_status* od_tensor_create_weight(od_device* device, od_dtype dtype, uint32_t rank,
                                          const int64_t* shape, od_weight_filler* filler,
                                          void* context, od_tensor** tensor);

/* Any view inside the memory of `base`, starting `offset` elements after its first element. */
OD_API od_status* od_tensor_view(od_tensor* base, uint32_t rank, const int64_t* shape,
                                 const int64_t* strides, int64_t offset, od_tensor** tensor);
/* Since ABI 1.1. As od_tensor_view, but of any dtype, and starting `byte_offset` bytes after the
 * first element of `base`. That place must be aligned for `dtype`. Work on the two tensors is
 * ordered across streams, as for any view. The caller sees to it that a byte holds 0 or 1 whenever
 * it is read as a bool. */
OD_API od_status* od_tensor_reinterpret(od_tensor* base, od_dtype dtype, uint32_t rank,
                                        const int64_t* shape, const int64_t* strides,
                                        uint64_t byte_offset, od_tensor** tensor);
/* The tensor itself if it is on `device`; else a row-major copy there. */
OD_API od_status* od_tensor_to(od_tensor* tensor, od_device* device, od_tensor** result);

/* Since ABI 1.1. From now on, opdock refuses to write to the tensor's memory, through any view of
 * it. Call this before another thread uses that memory. */
OD_API od_status* od_tensor_make_read_only(od_tensor* tensor);

OD_API void od_tensor_retain(od_tensor* tensor);
OD_API void od_tensor_release(od_tensor* tensor);

/* Valid while the tensor is. */
OD_API const od_operand* od_tensor_describe(const od_tensor* tensor);
/* NULL for a recorder's placeholder, which has a dtype and a shape but no elements. */
OD_API od_device* od_tensor_device(const od_tensor* tensor);

/* Copies the elements out or in, in row-major order; `bytes` must be exactly their size. Reading
 * waits for the work that produces them. */
OD_API od_status* od_tensor_read(od_tensor* tensor, void* data, uint64_t bytes);
OD_API od_status* od_tensor_write(od_tensor* tensor, const void* data, uint64_t bytes);
/* The elements (long axes abridged), dtype, shape and device. Free it with od_string_free. */
OD_API od_status* od_tensor_format(od_tensor* tensor, char** text);

#endif
