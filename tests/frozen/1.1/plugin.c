/* A vendor's plugin with what ABI 1.1 adds: a device that states its dtypes, has an option and a
 * kernel of its own, and tells its free memory; and an operator that decomposes into a loop. */
#include <opdock/plugin.h>
#include <stdlib.h>
#include <string.h>

static const od_host* host;

static od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  (void)device;
  *memory = malloc(bytes);
  return *memory ? NULL : host->make_status(OD_OUT_OF_MEMORY, "full");
}

static void release(od_device_handle device, od_memory memory) {
  (void)device;
  free(memory);
}

static od_status* query_free_bytes(od_device_handle device, uint64_t* bytes) {
  (void)device;
  *bytes = 123456789;
  return NULL;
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

/* What it "compiles" is the length. */
static od_status* prepare_add(const od_invocation* signature, od_preparation* preparation) {
  const od_operand* out = signature->outputs[0];
  const void* kept = NULL;
  uint64_t bytes = 0;
  if (out->rank != 1) return host->make_status(OD_DECLINED, "only vectors");
  preparation->prepared_bytes = 64;
  od_status* status = preparation->find_compiled(preparation, &kept, &bytes);
  if (status) return status;
  if (bytes == 0) return preparation->store_compiled(preparation, out->shape, sizeof(int64_t));
  if (bytes == sizeof(int64_t) && memcmp(kept, out->shape, sizeof(int64_t)) == 0) return NULL;
  return host->make_status(OD_DEVICE_ERROR, "the cache gave the entry of another signature");
}

static od_status* run_add(const void* state, const od_invocation* call) {
  const float* a = elements(call->args[0].as.operand);
  const float* b = elements(call->args[1].as.operand);
  (void)state;
  for (int64_t i = 0; i < call->outputs[0]->shape[0]; ++i)
    elements(call->outputs[0])[i] = a[i] + b[i];
  return NULL;
}

static od_status* infer_row_sum(const od_invocation* call, od_inference* inference) {
  const od_operand* x = call->args[0].as.operand;
  if (x->rank != 2) return host->make_status(OD_INVALID_ARGUMENT, "x must be a matrix");
  return inference->set_output(inference, 0, 1, x->shape + 1, NULL);
}

static od_status* decompose_row_sum(const od_invocation* call, od_builder* builder) {
  const od_operand* x = call->args[0].as.operand;
  const od_operand* total = NULL;
  const od_operand* row = NULL;
  od_status* status = builder->allocate(builder, OD_F32, 1, x->shape + 1, &total);
  if (!status) status = builder->emit(builder, "copy", &call->args[1], 1, &total, 1);
  if (!status) status = builder->begin_loop(builder, x->shape[0]);
  if (!status) status = builder->loop_row(builder, x, 0, &row);
  const od_value terms[] = {od_box_operand(total), od_box_operand(row)};
  if (!status) status = builder->emit(builder, "add", terms, 2, &total, 1);
  if (!status) status = builder->end_loop(builder);
  return status ? status : builder->set_output(builder, 0, total);
}

static const od_dtype dtypes[] = {OD_F32, OD_I32};
static const od_kernel add = {.struct_size = sizeof(od_kernel),
                              .operator_name = "add",
                              .schema_version = 1,
                              .dtype_count = 1,
                              .dtypes = dtypes,
                              .run = run_add,
                              .prepare = prepare_add};
static const od_kernel* const own_kernels[] = {&add};
static const od_device_option precision = {sizeof(od_device_option), "precision",
                                           "With `low`, products have 8 bits."};
static const od_device_option* const options[] = {&precision};

static od_device_info device_info = {.struct_size = sizeof(od_device_info),
                                     .device_class = OD_CLASS_ACCELERATOR,
                                     .flags = OD_DEVICE_HOST_MEMORY,
                                     .description = "a device of ABI 1.1",
                                     .alignment = 8,
                                     .dtypes = dtypes,
                                     .dtype_count = 2,
                                     .kernels = own_kernels,
                                     .options = options,
                                     .kernel_count = 1,
                                     .option_count = 1,
                                     .pci_vendor = 0x1234,
                                     .pci_device = 0x5678};
static const od_device_info* device_list[] = {&device_info};

static od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  *devices = device_list;
  *count = 1;
  return NULL;
}

static od_status* set_option(od_device_handle device, const char* name, const char* value) {
  (void)device, (void)name;
  if (strcmp(value, "low") != 0) return host->make_status(OD_INVALID_ARGUMENT, "wanted `low`");
  device_info.product_bits = 8;
  return NULL;
}

static const od_operator_def row_sum = {
    sizeof(od_operator_def), 1,
    "{\"name\": \"vendor::row_sum\", \"since\": 1, \"kind\": \"composite\", \"rule\": \"custom\","
    " \"doc\": \"start plus each row of x.\", \"dtypes\": [\"f32\"],"
    " \"example\": {\"x\": [3, 4], \"start\": [4]}, \"args\": [{\"name\": \"x\", \"type\":"
    " \"tensor\"}, {\"name\": \"start\", \"type\": \"tensor\"}]}",
    infer_row_sum, decompose_row_sum};

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* services) {
  static const od_operator_def* const operators[] = {&row_sum};
  static const od_plugin plugin = {OD_PLUGIN_HEADER,
                                   .list_devices = list_devices,
                                   .allocate = allocate,
                                   .free = release,
                                   .copy_in = copy_in,
                                   .copy_out = copy_out,
                                   .operators = operators,
                                   .operator_count = 1,
                                   .prepared_bytes = 16,
                                   .set_option = set_option,
                                   .query_free_bytes = query_free_bytes};
  host = services;
  return &plugin;
}
