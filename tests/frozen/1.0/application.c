/* An application: `PROGRAM PLUGIN digits.onnx` makes a call, a plan and a model run on a plugin
 * such as plugin.c, and exits with 1 if anything is wrong. */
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

static od_tensor* call(const char* name, od_tensor* x) {
  const od_operator* op = NULL;
  const od_value arg = od_box_tensor(x);
  od_tensor* result = NULL;
  check(od_operator_find(name, &op));
  check(od_call(op, NULL, &arg, 1, &result, 1));
  return result;
}

/* Releases the tensor. */
static void expect_pair(od_tensor* tensor, float first, float second) {
  float pair[2];
  check(od_tensor_read(tensor, pair, sizeof pair));
  expect(pair[0] == first && pair[1] == second, "a wrong result");
  od_tensor_release(tensor);
}

static void use_operators(const od_plan_options* options) {
  const int64_t shape = 2;
  const float values[] = {1.5F, -2};
  od_tensor* x = NULL;
  check(od_tensor_from_bytes(options->device, OD_F32, 1, &shape, values, sizeof values, &x));
  expect_pair(call("vendor::twice", x), 3, -4);

  od_recorder* recorder = NULL;
  od_tensor* input = NULL;
  check(od_recorder_create(&recorder));
  check(od_recorder_input(recorder, "x", OD_F32, 1, &shape, &input));
  od_tensor* doubled = call("vendor::twice", input);
  od_tensor* output = call("abs", doubled);
  od_plan* plan = NULL;
  od_tensor* result = NULL;
  od_explanation* routes = NULL;
  check(od_plan_create(recorder, &output, 1, options, &plan));
  check(od_plan_run(plan, &x, 1, &result, 1));
  expect_pair(result, 3, 4);
  check(od_plan_explain(plan, &routes));
  const od_decision* sum = od_explanation_at(routes, 1);
  expect(strcmp(sum->operator_name, "add") == 0 && sum->route == OD_ROUTE_KERNEL,
         "the plugin's kernel did not run");

  od_explanation_destroy(routes);
  od_plan_release(plan);
  od_recorder_destroy(recorder);
  od_tensor* const tensors[] = {x, input, doubled, output};
  for (int i = 0; i < 4; ++i) od_tensor_release(tensors[i]);
}

static void use_model(const char* path, const od_plan_options* options) {
  const int64_t shape[] = {1, 1, 8, 8};
  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = i % 8 == 3 || i % 8 == 4 ? 1.0F : 0.0F;
  od_model* model = NULL;
  od_tensor* image = NULL;
  od_tensor* result = NULL;
  float odds[10];
  check(od_model_open(path, options, &model));
  check(od_tensor_from_bytes(options->device, OD_F32, 4, shape, pixels, sizeof pixels, &image));
  check(od_model_run(model, &od_model_describe(model)->inputs[0]->name, &image, 1, &result, 1));
  check(od_tensor_read(result, odds, sizeof odds));
  expect(odds[1] > 0.5F, "a stroke is not read as 1");
  od_tensor_release(result);
  od_tensor_release(image);
  od_model_destroy(model);
}

int main(int argc, char** argv) {
  const od_plugin_file* file = NULL;
  od_plan_options options = {.struct_size = sizeof options, .fallback = OD_FALLBACK_ALLOW};
  expect(argc == 3, "wanted a plugin and a model");
  check(od_plugin_add_file(argv[1], &file));
  check(od_device_open(file->name, &options.device));
  use_operators(&options);
  use_model(argv[2], &options);
  return 0;
}
