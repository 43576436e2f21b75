/* An application with what ABI 1.1 adds: `PROGRAM PLUGIN digits.onnx` uses options, settings, a
 * weight, a state and a model's values on a plugin such as plugin.c, and exits with 1 if anything
 * is wrong. */
#include <opdock/onnx.h>
#include <opdock/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s\n", what);
  exit(1);
}

static void check(od_status* status) { expect(status == NULL, od_status_message(status)); }

static void expect_failure(od_status* status, const char* what) {
  expect(status != NULL, what);
  od_status_free(status);
}

static const od_settings unset = {.struct_size = sizeof(od_settings)};

/* Calls an operator of one or two tensors. */
static od_status* call(const od_settings* settings, const char* name, od_tensor* a, od_tensor* b,
                       od_tensor** result) {
  const od_operator* op = NULL;
  const od_value args[] = {od_box_tensor(a), od_box_tensor(b)};
  check(od_operator_find(name, &op));
  return od_call_with(settings, op, NULL, args, b ? 2 : 1, result, 1);
}

static void expect_pair(od_tensor* tensor, float first, float second) {
  float pair[2];
  check(od_tensor_read(tensor, pair, sizeof pair));
  expect(pair[0] == first && pair[1] == second, "a wrong result");
}

static od_tensor* new_pair(od_device* device, float first, float second) {
  const int64_t shape = 2;
  const float values[] = {first, second};
  od_tensor* pair = NULL;
  check(od_tensor_from_bytes(device, OD_F32, 1, &shape, values, sizeof values, &pair));
  return pair;
}

static void use_device(od_device* device) {
  od_memory_usage usage = {.struct_size = sizeof usage};
  expect_failure(od_device_set_option(device, "precision", "high"), "a bad option was taken");
  check(od_device_set_option(device, "precision", "low"));
  const od_device_info* info = od_device_describe(device);
  expect(info->product_bits == 8 && info->dtype_count == 2 && info->pci_device == 0x5678,
         "the device is not as it says");
  check(od_device_memory_usage(device, &usage));
  expect(usage.free_bytes == 123456789, "the free memory is not the plugin's");
}

static void use_settings(od_device* device) {
  const od_settings strict = {.struct_size = sizeof strict, .fallback = OD_FALLBACK_ERROR};
  const od_settings lenient = {.struct_size = sizeof lenient, .fallback = OD_FALLBACK_ALLOW};
  od_settings previous = {.struct_size = sizeof previous};
  od_tensor* x = new_pair(device, 1.5F, -2);
  od_tensor* sum = NULL;
  od_tensor* magnitude = NULL;
  check(od_set_thread_settings(&strict, &previous));
  check(call(&unset, "add", x, x, &sum));
  expect_failure(call(&unset, "abs", sum, NULL, &magnitude), "a call fell back");
  check(call(&lenient, "abs", sum, NULL, &magnitude));
  check(od_set_thread_settings(&previous, NULL));
  expect_pair(magnitude, 3, 4);
  od_tensor* const tensors[] = {x, sum, magnitude};
  for (int i = 0; i < 3; ++i) od_tensor_release(tensors[i]);
}

static od_status* fill_with_steps(void* context, void* memory, uint64_t bytes) {
  (void)context;
  for (uint64_t i = 0; i < bytes / sizeof(float); ++i) ((float*)memory)[i] = (float)i;
  return NULL;
}

static int32_t interrupt(void* context) { return *(const int32_t*)context; }

/* Each run adds the rows of a weight to a state. */
static void use_plan(const od_plan_options* options) {
  const int64_t shape[] = {3, 2};
  od_tensor* total = new_pair(options->device, 10, 20);
  od_tensor* weight = NULL;
  od_tensor* state = NULL;
  od_tensor* next = NULL;
  od_recorder* recorder = NULL;
  od_plan* plan = NULL;
  check(od_tensor_create_weight(options->device, OD_F32, 2, shape, fill_with_steps, NULL, &weight));
  check(od_recorder_create(&recorder));
  check(od_recorder_state(recorder, "total", total, &state));
  check(call(&unset, "vendor::row_sum", weight, state, &next));
  check(call(&unset, "copy", next, NULL, &state));
  check(od_plan_create(recorder, &next, 1, options, &plan));

  od_tensor* results[3] = {NULL, NULL, NULL};
  int32_t is_interrupted = 0;
  od_interrupt_check* previous = NULL;
  void* previous_context = NULL;
  check(od_set_interrupt_check(interrupt, &is_interrupted, &previous, &previous_context));
  check(od_plan_run(plan, NULL, 0, &results[0], 1));
  check(od_plan_run(plan, NULL, 0, &results[1], 1));
  expect_pair(results[0], 16, 29);
  expect_pair(total, 22, 38);
  is_interrupted = 1;
  expect_failure(od_plan_run(plan, NULL, 0, &results[2], 1), "a run was not interrupted");
  check(od_set_interrupt_check(previous, previous_context, NULL, NULL));

  od_plan_release(plan);
  od_recorder_destroy(recorder);
  od_tensor* const tensors[] = {total, weight, state, next, results[0], results[1]};
  for (int i = 0; i < 6; ++i) od_tensor_release(tensors[i]);
}

static void use_model(const char* path, const od_plan_options* options) {
  const od_model_source source = {.struct_size = sizeof source, .path = path};
  const int64_t shape[] = {1, 1, 8, 8};
  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = i % 8 == 3 || i % 8 == 4 ? 1.0F : 0.0F;
  od_model* model = NULL;
  od_model* selection = NULL;
  od_tensor* image = NULL;
  check(od_model_create(&source, options, &model));
  check(od_model_check(model));
  const od_model_info* info = od_model_describe(model);
  expect(info->metadata->ir_version > 0 && info->inputs[0]->kind == OD_MODEL_VALUE_TENSOR,
         "the model is not as its file says");
  check(od_model_select(model, &info->outputs[0]->name, 1, &selection));
  check(od_tensor_from_bytes(options->device, OD_F32, 4, shape, pixels, sizeof pixels, &image));

  const od_model_value input = {.struct_size = sizeof input, .tensor_count = 1, .tensors = &image};
  const od_model_value* const inputs[] = {&input};
  const od_model_value* output = NULL;
  float odds[10];
  check(od_model_run_values(selection, &info->inputs[0]->name, inputs, 1, &output, 1));
  check(od_tensor_read(output->tensors[0], odds, sizeof odds));
  expect(odds[1] > 0.5F, "a stroke is not read as 1");
  od_model_value_destroy(output);
  od_tensor_release(image);
  od_model_destroy(selection);
  od_model_destroy(model);
}

int main(int argc, char** argv) {
  const od_plugin_file* file = NULL;
  od_plan_options options = {.struct_size = sizeof options, .fallback = OD_FALLBACK_ALLOW};
  expect(argc == 3, "wanted a plugin and a model");
  check(od_plugin_add_file(argv[1], &file));
  check(od_device_open(file->name, &options.device));
  use_device(options.device);
  use_settings(options.device);
  use_plan(&options);
  use_model(argv[2], &options);
  return 0;
}
