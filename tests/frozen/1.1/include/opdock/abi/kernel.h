/* Kernels: how a backend computes an operator.
 *
 * Note [What a kernel may assume]
 * - Every argument of the schema is there, in order, checked, with its default filled in. Axes
 *   count from 0; a list of axes ascends. Tensors are promoted and broadcast (with strides of 0).
 * - Outputs are allocated and hold garbage. A reduction's output keeps its reduced axes, with
 *   extent 1. A call whose outputs have no elements never reaches a kernel.
 * - No output overlaps itself, another output or an input, with two exceptions: under the rule
 *   `elementwise`, an output may be the very same elements as an input; and see `updates_in_place`.
 * A kernel writes its outputs' elements and its workspace, and nothing else. It never traps: it
 * returns a bad index as OD_OUT_OF_RANGE, or records it in the stream's error word. */
#ifndef OPDOCK_ABI_KERNEL_H
#define OPDOCK_ABI_KERNEL_H

#include <opdock/abi/value.h>

/* One call of an operator. The host owns it and all that it points to. */
typedef struct od_invocation od_invocation;
struct od_invocation {
  uint32_t struct_size;
  uint32_t arg_count;
  const od_value* args;
  uint32_t output_count;
  uint32_t threads; /* Host threads that the call may use, the calling one included. */
  const od_operand* const* outputs;
  od_device_handle device;
  od_stream_handle stream; /* Queue the work here. NULL without the streams extension. */
  od_memory workspace;     /* As asked for in `prepare`; garbage, at the device's alignment. */
  uint64_t workspace_offset;
  /* Allocates an output that has an OD_DYNAMIC extent, row-major and with the given shape, and
   * updates `outputs[index]`. Call it once for each such output, from `run`, on its thread. */
  od_status* (*allocate_output)(const od_invocation* call, uint32_t index, const int64_t* shape);
};

/* What `prepare` answers with. The host owns it; use it on the calling thread only. */
typedef struct od_preparation od_preparation;
struct od_preparation {
  uint32_t struct_size;
  uint32_t outputs_are_free; /* 1: the host will allocate the outputs, so any layout can be had. */
  /* Passed to `run`, `pack` and `release`; starts as the kernel's `data`. It must never change
   * afterwards and must hold no tensor data: any call with this signature may get it. */
  const void* state;
  uint64_t workspace_bytes; /* Starts as 0. */
  /* Asks for an operand of this call in another dense layout. For a free output, the wish is
   * granted and `prepare` may succeed at once. For anything else, decline after asking: the host
   * copies and prepares again. */
  od_status* (*request_strides)(od_preparation* self, const od_operand* operand,
                                const int64_t* strides);
  /* Asks that an OD_OPERAND_CONSTANT input reach `run` packed into `bytes` bytes. The host keeps
   * one copy for each constant, device and format, so `format` must name the packed bytes fully:
   * two kernels that give one name must pack alike. Leading axes that only repeat the constant
   * do not count, so that batches of any size can share a copy. */
  od_status* (*request_packing)(od_preparation* self, const od_operand* operand, const char* format,
                                uint64_t bytes);

  /* Since ABI 1.1. */

  /* About how much memory `state` holds, on the host and the device together. It bounds the host's
   * caches. Starts as od_plugin.prepared_bytes; at 0 the host assumes a large state. */
  uint64_t prepared_bytes;
  /* Set it to 1 if `unpack` can undo every packing that this call asked for. The host may then keep
   * a weight in its packed form alone. Starts as 0. */
  uint32_t can_unpack;
  /* Set it to 1 if the only output may be the very same elements as the first input, and `run` then
   * writes just those that change, as a scatter into a KV cache does. Starts as 0. */
  uint32_t updates_in_place;

  /* The compile cache, which keeps one entry on disk for each signature. An entry serves only the
   * same plugin file, driver, hardware and options, and a region with the same `values`. */

  /* Gives what `store_compiled` was given, in this process or an earlier one; it is valid until
   * `prepare` returns. `bytes` is 0 if there is no entry, or a damaged one. */
  od_status* (*find_compiled)(od_preparation* self, const void** data, uint64_t* bytes);
  /* Replaces the entry. It succeeds even if the disk is full, or the cache is off. */
  od_status* (*store_compiled)(od_preparation* self, const void* data, uint64_t bytes);
};

/* Flags of a kernel. */
enum {
  /* Takes any strides. Without this flag every operand is row-major and dense. */
  OD_KERNEL_STRIDED = 1,
  /* Takes a first input that is constant and less aligned than the size of its elements, so a table
   * in a mapped file is read where it lies. Without this flag the host makes an aligned copy. */
  OD_KERNEL_UNALIGNED = 2
};

/* The plugin owns it, for as long as the process lives. */
typedef struct od_kernel {
  uint32_t struct_size;
  uint32_t flags;
  const char* operator_name; /* A kernel for an operator that the host lacks is ignored. */
  /* The schema version that it was written for. It gets no call that sets a later argument. */
  uint32_t schema_version;
  uint32_t dtype_count;
  const od_dtype* dtypes; /* The values of the operator's type T that it takes. */
  const void* data;

  /* Required. Computes, or queues on `call->stream`, and may not decline. */
  od_status* (*run)(const void* state, const od_invocation* call);
  /* Optional. Sees a signature: a call without memory or stream. OD_DECLINED, with the reason as
   * its message, sends the host on to the next kernel or route. */
  od_status* (*prepare)(const od_invocation* signature, od_preparation* preparation);
  /* Optional. Frees the state of a `prepare` that succeeded. Work queued with it may be pending. */
  void (*release)(const void* state);
  /* Required by `request_packing`. `call->args` holds one operand, the constant, and
   * `call->outputs` one of dtype u8, to be filled in the given format. */
  od_status* (*pack)(const void* state, const char* format, const od_invocation* call);
  /* Since ABI 1.1. Required by `can_unpack`. The inverse of `pack`, with its two operands swapped:
   * it gives every element of the constant back, bit for bit. The output has the constant's
   * strides, which are dense but for axes that repeat it. */
  od_status* (*unpack)(const void* state, const char* format, const od_invocation* call);
} od_kernel;

#endif
