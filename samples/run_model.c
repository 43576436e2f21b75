/* Runs an ONNX model on an image made here: sample-run-model-c tools/demo/digits.onnx [DEVICE] */
#include <opdock/onnx.h>
#include <opdock/opdock.h>
#include <stdio.h>

static const char drawing[] =
    "   ##   "
    "  ###   "
    "   ##   "
    "   ##   "
    "   ##   "
    "   ##   "
    "   ##   "
    "   ###  ";

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: sample-run-model-c digits.onnx [DEVICE]\n");
    return 2;
  }
  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = drawing[i] == '#' ? 1.0F : 0.0F;
  const int64_t shape[] = {1, 1, 8, 8};
  const char* name = "images";
  od_plan_options options = {.struct_size = sizeof options};
  od_model* model = NULL;
  od_tensor* image = NULL;
  od_tensor* odds = NULL;
  od_tensor* best = NULL;
  int64_t digit = 0;

  od_status* status = od_device_open(argc > 2 ? argv[2] : "auto", &options.device);
  if (!status) status = od_model_open(argv[1], &options, &model);
  if (!status)
    status = od_tensor_from_bytes(options.device, OD_F32, 4, shape, pixels, sizeof pixels, &image);
  if (!status) status = od_model_run(model, &name, &image, 1, &odds, 1);
  if (!status) status = od_argmax(odds, -1, 0, &best);
  if (!status) status = od_tensor_read(best, &digit, sizeof digit);

  const int failed = status != NULL;
  if (failed) {
    fprintf(stderr, "%s\n", od_status_message(status));
  } else {
    printf("It is a %d.\n", (int)digit);
  }
  od_status_free(status);
  od_tensor_release(best);
  od_tensor_release(odds);
  od_tensor_release(image);
  od_model_destroy(model);
  return failed;
}
