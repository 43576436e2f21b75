/* The subgraphs extension: a plugin claims regions of a plan, and compiles each to one kernel.
 *
 * The plugin lists the operators that it can compile. The host shows it each plan that has some,
 * with every other operator decomposed if that leaves only listed ones, and with promotion spelt
 * out as `cast`. A call outside any region, an eager one too, that none of the device's kernels
 * takes is shown as a plan of one node. So a plugin needs no kernels beside this extension.
 *
 * Note [Windows]
 * A subgraph's tensors have shapes but no layouts: those inside a region are the plugin's to keep
 * as it likes, or not at all. A node's operand is a window on a tensor, and its strides count as if
 * that tensor were row-major. A window shows the whole tensor in order. It may add or drop axes of
 * extent 1, and for an input it may repeat along an axis, with a stride of 0. The exception is the
 * output of a view, whose strides and offset give its elements' places in the input's tensor. */
#ifndef OPDOCK_ABI_SUBGRAPHS_H
#define OPDOCK_ABI_SUBGRAPHS_H

#include <opdock/abi/kernel.h>

#define OD_EXTENSION_SUBGRAPHS "subgraphs"

/* An operator, a view too, that may be part of a region. The fields mean what they do in od_kernel.
 * The plugin owns it, for as long as the process lives. An operator is listed at most once. */
typedef struct od_claimable {
  uint32_t struct_size;
  uint32_t schema_version;
  uint32_t dtype_count;
  const od_dtype* dtypes;
  const char* operator_name;
  const void* data; /* Comes back in od_node.data. */
} od_claimable;

/* The producer of a subgraph's input. */
#define OD_NO_NODE UINT32_MAX

typedef struct od_subgraph_tensor {
  uint32_t struct_size;
  od_dtype dtype;
  uint32_t flags;    /* OD_OPERAND_CONSTANT, or 0. */
  uint32_t producer; /* The number of a node, or OD_NO_NODE. */
  uint32_t rank;
  const int64_t* shape; /* OD_DYNAMIC only if its producer cannot be claimed. */
  /* Since ABI 1.1. In `compile`, the elements of a constant input of up to `max_value_bytes`, in
   * host memory and row-major order; else NULL. Such a constant is not brought to the device, so
   * `run` must leave its operand alone. */
  const void* values;
} od_subgraph_tensor;

/* One call. */
typedef struct od_node {
  uint32_t struct_size;
  uint32_t input_count;
  uint32_t output_count;
  const char* operator_name;
  const uint32_t* inputs;  /* Numbers of tensors: one for each operand in `call->args`, in order. */
  const uint32_t* outputs; /* The same for `call->outputs`. */
  /* The call as a kernel's `prepare` would see it, but that its operands are windows. NULL if the
   * node cannot be claimed: the list rules it out, or the host has a better way to run it. */
  const od_invocation* call;
  const void* data; /* That of its od_claimable, unless `call` is NULL. */
} od_node;

/* A whole plan, or one region of it. The host owns it and all that it points to. Nodes and tensors
 * are numbered by their places in its lists, and a node comes after the producers of its inputs. */
typedef struct od_subgraph {
  uint32_t struct_size;
  uint32_t node_count;
  uint32_t tensor_count;
  uint32_t input_count;
  uint32_t output_count;
  const od_node* const* nodes;
  const od_subgraph_tensor* const* tensors;
  const uint32_t* inputs;  /* The tensors that no node makes, constants included. */
  const uint32_t* outputs; /* The tensors that are needed outside. */
  od_device_handle device;
} od_subgraph;

/* The plugin owns it, for as long as the process lives. */
typedef struct od_subgraphs_extension {
  uint32_t struct_size;
  uint32_t flags; /* Those of a kernel. They hold for the operands of every region's kernel. */
  uint32_t claimable_count;
  const od_claimable* const* claimables;

  /* Required. `regions` has a 0 for each node. Nodes that are given the same number, from 1 to
   * `plan->node_count`, form a region. It must be possible to run each region as one step: no path
   * may leave a region and come back to it, where a path that enters another may go on from any of
   * its nodes. A region of views alone is ignored. OD_DECLINED claims nothing. Every preparation of
   * a plan calls this, so it should be quick, and leave the compiling to `compile`. */
  od_status* (*claim)(const od_subgraph* plan, uint32_t* regions);
  /* Required. The `prepare` of a region's kernel, with all the same rights. `signature` has one
   * argument, the list of operands for `region->inputs`, and an output for each of
   * `region->outputs`; these have real strides. Only in a region of one elementwise node may an
   * output be an input. The state may serve any equal region, in any plan. After OD_DECLINED the
   * nodes take their ordinary routes. */
  od_status* (*compile)(const od_subgraph* region, const od_invocation* signature,
                        od_preparation* preparation);
  /* As in od_kernel: `run` is required, and its call has the form of that signature. */
  od_status* (*run)(const void* state, const od_invocation* call);
  void (*release)(const void* state);
  od_status* (*pack)(const void* state, const char* format, const od_invocation* call);

  /* Since ABI 1.1. */

  od_status* (*unpack)(const void* state, const char* format, const od_invocation* call);
  /* `compile` gets the values of each constant of up to so many bytes, and its state then serves
   * only regions with the same values. UINT64_MAX asks for all. */
  uint64_t max_value_bytes;
} od_subgraphs_extension;

#endif
