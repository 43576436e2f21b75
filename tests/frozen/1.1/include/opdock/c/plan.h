/* Plans: calls recorded once, prepared for a device, and run many times.
 *
 * A recorder hands out placeholders. A call with a placeholder among its arguments is checked and
 * recorded, and gives placeholders; its other tensors become constants, which may be on any device.
 * A call on constants alone is an ordinary call, and is not recorded.
 *
 * A plan computes with the values that its constants had when it was prepared. If one is changed
 * later, the plan keeps all the old values; or, where it reads that one in a device's own memory,
 * it refuses to run.
 *
 * A placeholder whose size depends on the data has OD_DYNAMIC extents. It can be an output of the
 * plan, but no argument. */
#ifndef OPDOCK_C_PLAN_H
#define OPDOCK_C_PLAN_H

#include <opdock/c/call.h>
#include <opdock/c/settings.h>

/* For one thread at a time, calls on its placeholders included. */
typedef struct od_recorder od_recorder;
/* Immutable and counted. Any number of threads may run one at once. */
typedef struct od_plan od_plan;

/* Flags of a plan. */
enum {
  /* Keeps the calls as they were recorded: none are fused, and a device with kernels of its own
   * claims no regions. */
  OD_PLAN_NO_REWRITES = 1,
  /* Since ABI 1.1. The caller promises that no constant changes while the plan lives, so the plan
   * reads them in place where it would otherwise keep a copy. */
  OD_PLAN_FIXED_CONSTANTS = 2,
  /* Since ABI 1.1. Where a decomposition needs a kernel that the device lacks, only that call goes
   * to the host, and not the whole operator. The explanation then names every kernel that is
   * missing. */
  OD_PLAN_PARTIAL_FALLBACK = 4
};

/* Zero in a field means its default: for `threads` and `fallback`, the thread's settings. */
typedef struct od_plan_options {
  uint32_t struct_size;
  uint32_t threads;
  od_fallback fallback;
  uint32_t flags;
  od_device* device;
} od_plan_options;

/* A recorded call that some output needs. Valid while its plan is, and so are its tensors, which
 * are placeholders and constants. A placeholder is the same pointer wherever it appears. A constant
 * may be a weight, which has no address: see od_tensor_create_weight. */
typedef struct od_recorded_call {
  uint32_t struct_size;
  uint32_t arg_count;
  uint32_t result_count;
  const od_operator* op;
  const char* label;
  const od_value* args;
  od_tensor* const* results;
} od_recorded_call;

OD_API od_status* od_recorder_create(od_recorder** recorder);
OD_API void od_recorder_destroy(od_recorder* recorder);
/* Adds the plan's next input. The placeholder is the caller's to release. */
OD_API od_status* od_recorder_input(od_recorder* recorder, const char* name, od_dtype dtype,
                                    uint32_t rank, const int64_t* shape, od_tensor** placeholder);
/* Since ABI 1.1. Adds a state, such as a KV cache: `tensor` keeps its elements from run to run, and
 * must be on the plan's device. The recorder and its plans retain it. The placeholder, which is the
 * caller's to release, stands for them. It may also be given as the result of a recorded call, and
 * later calls then read what was written. Earlier results, views too, keep their values. A run
 * stores the last value in the tensor; if only calls such as `scatter` wrote to it, that costs no
 * more than what they wrote. Threads must take turns to run plans that share a state which is
 * written to. */
OD_API od_status* od_recorder_state(od_recorder* recorder, const char* name, od_tensor* tensor,
                                    od_tensor** placeholder);
/* Names the calls recorded from now on, in explanations, traces and errors. */
OD_API od_status* od_recorder_label(od_recorder* recorder, const char* label);

/* Prepares what the outputs (placeholders or constants) need. `options` may be NULL. The recorder
 * stays usable, and the plan does not depend on it. What does not fit the device's memory goes to
 * the next member of its group, or else to the host under the fallback policy. Plans share the
 * device copies and the packed copies of a constant. Those of a weight or a mapped file are also
 * kept for later plans. */
OD_API od_status* od_plan_create(od_recorder* recorder, od_tensor* const* outputs,
                                 uint32_t output_count, const od_plan_options* options,
                                 od_plan** plan);
OD_API void od_plan_retain(od_plan* plan);
OD_API void od_plan_release(od_plan* plan);

/* Inputs have the recorded dtypes and shapes; one that is on another device, not row-major or less
 * aligned than the kernels need is copied first. Each NULL in `outputs` is replaced by a
 * new row-major tensor on the plan's device, which later runs leave alone. Any other entry, a
 * tensor on that device, is written to. It may be an input, which is then updated as a state is. */
OD_API od_status* od_plan_run(od_plan* plan, od_tensor* const* inputs, uint32_t input_count,
                              od_tensor** outputs, uint32_t output_count);
/* The explanation is the caller's to destroy. */
OD_API od_status* od_plan_explain(const od_plan* plan, od_explanation** explanation);

/* What was recorded. All of it is valid while the plan is. */
typedef struct od_plan_info {
  uint32_t struct_size;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t call_count;
  od_tensor* const* inputs;
  const char* const* input_names;
  od_tensor* const* outputs;
  const od_recorded_call* const* calls;
  od_device* device;
  uint64_t step_count;  /* Kernels and transfers in one run. */
  uint64_t arena_bytes; /* Temporaries and workspace that each concurrent run holds. */
  /* Since ABI 1.1. About what the plan keeps alive while it is idle, for whoever caches plans: its
   * steps, its kernels' states and its constants, but no weights from before its recording. */
  uint64_t held_bytes;
  /* Since ABI 1.1. The placeholders for the states, as they are when a run begins. */
  uint32_t state_count;
  od_tensor* const* states;
} od_plan_info;
OD_API const od_plan_info* od_plan_describe(const od_plan* plan);

#endif
