/* One tensor's memory as the storage of others, for frameworks that allocate bytes and then view
 * them in any dtype. Include this header by name. */
#ifndef OPDOCK_C_STORAGE_H
#define OPDOCK_C_STORAGE_H

#include <opdock/c/tensor.h>

/* Since ABI 1.1. As od_tensor_view, but of any dtype, and starting `byte_offset` bytes after the
 * first element of `base`. That place must be aligned for `dtype`. Work on the two tensors is
 * ordered across streams, as for any view. The caller sees to it that a byte holds 0 or 1 whenever
 * it is read as a bool. */
OD_API od_status* od_tensor_reinterpret(od_tensor* base, od_dtype dtype, uint32_t rank,
                                        const int64_t* shape, const int64_t* strides,
                                        uint64_t byte_offset, od_tensor** tensor);

#endif
