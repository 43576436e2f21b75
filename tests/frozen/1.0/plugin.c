/* A vendor's plugin: a device in host memory, a kernel for `add`, and an operator of its own. */
#include <opdock/plugin.h>
#include <stdlib.h>
#include <string.h>

static const od_host* host;

static od_device_info device_info = {.struct_size = sizeof(od_device_info),
                                     .device_class = OD_CLASS_ACCELERATOR,
                                     .flags = OD_DEVICE_HOST_MEMORY,
                                     .description = "a device of ABI 1.0",
                                     .alignment = 8};
static const od_device_info* device_list[] = {&device_info};

static od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  *devices = device_list;
  *count = 1;
  return NULL;
}

static od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  (void)device;
  *memory = malloc(bytes);
  return *memory ? NULL : host->make_status(OD_OUT_OF_MEMORY, "full");
}

static void release(od_device_handle device, od_memory memory) {
  (void)device;
  free(memory);
}

static od_status* copy_in(od_device_handle device, od_stream_handle stream, od_memory target,
                          uint64_t offset, const void* source, uint64_t bytes) {
  (void)device, (void)stream;
  memcpy((char*)target + offset, source, bytes);
  return NULL;
}

static od_status* copy_out(od_device_handle device, od_stream_handle stream, void* target,
                           od_memory source, uint64_t offset, uint64_t bytes) {
  (void)device, (void)stream;
  memcpy(target, (const char*)source + offset, bytes);
  return NULL;
}

static float* elements(const od_operand* operand) {
  return (float*)((char*)operand->memory + operand->offset);
}

static od_status* prepare_add(const od_invocation* signature, od_preparation* preparation) {
  if (signature->outputs[0]->rank != 1) return host->make_status(OD_DECLINED, "only vectors");
  preparation->workspace_bytes = (uint64_t)signature->outputs[0]->shape[0] * sizeof(float);
  return NULL;
}

static od_status* run_add(const void* state, const od_invocation* call) {
  const int64_t count = call->outputs[0]->shape[0];
  float* sums = (float*)((char*)call->workspace + call->workspace_offset);
  (void)state;
  for (int64_t i = 0; i < count; ++i)
    sums[i] = elements(call->args[0].as.operand)[i] + elements(call->args[1].as.operand)[i];
  memcpy(elements(call->outputs[0]), sums, (size_t)count * sizeof(float));
  return NULL;
}

static od_status* infer_twice(const od_invocation* call, od_inference* inference) {
  const od_operand* x = call->args[0].as.operand;
  return inference->set_output(inference, 0, x->rank, x->shape, NULL);
}

static od_status* decompose_twice(const od_invocation* call, od_builder* builder) {
  const od_value args[] = {call->args[0], call->args[0]};
  const od_operand* sum = NULL;
  od_status* status = builder->emit(builder, "add", args, 2, &sum, 1);
  return status ? status : builder->set_output(builder, 0, sum);
}

static const od_dtype only_f32 = OD_F32;
static const od_kernel add = {.struct_size = sizeof(od_kernel),
                              .operator_name = "add",
                              .schema_version = 1,
                              .dtype_count = 1,
                              .dtypes = &only_f32,
                              .run = run_add,
                              .prepare = prepare_add};
static const od_operator_def twice = {
    sizeof(od_operator_def), 1,
    "{\"name\": \"vendor::twice\", \"since\": 1, \"kind\": \"composite\", \"rule\": \"custom\","
    " \"doc\": \"x + x.\", \"dtypes\": [\"f32\"], \"example\": {\"x\": [4]},"
    " \"args\": [{\"name\": \"x\", \"type\": \"tensor\"}]}",
    infer_twice, decompose_twice};

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* services) {
  static const od_kernel* const kernels[] = {&add};
  static const od_operator_def* const operators[] = {&twice};
  static const od_plugin plugin = {OD_PLUGIN_HEADER,     .list_devices = list_devices,
                                   .allocate = allocate, .free = release,
                                   .copy_in = copy_in,   .copy_out = copy_out,
                                   .kernels = kernels,   .operators = operators,
                                   .kernel_count = 1,    .operator_count = 1};
  host = services;
  return &plugin;
}
