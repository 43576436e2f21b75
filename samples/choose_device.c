/* Computes on the device that the command line names: sample-choose-device-c cuda,cpu */
#include <opdock/opdock.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const float values[] = {1, 2, 3};
  const int64_t shape[] = {3};
  od_device* device = NULL;
  od_tensor* a = NULL;
  od_tensor* one = NULL;
  od_tensor* b = NULL;
  char* text = NULL;

  /* Each function returns NULL, or a status that says what went wrong. */
  od_status* status = od_device_open(argc > 1 ? argv[1] : "auto", &device);
  if (!status) status = od_tensor_from_bytes(device, OD_F32, 1, shape, values, sizeof values, &a);
  if (!status) status = od_tensor_from_values(device, OD_F32, 0, NULL, od_box_int(1), &one);
  if (!status) status = od_mul(a, a, &b);
  if (!status) status = od_add_into(b, b, one);
  if (!status) status = od_softmax_into(b, b, -1);
  if (!status) status = od_tensor_format(b, &text);

  const int failed = status != NULL;
  if (failed) {
    fprintf(stderr, "%s\n", od_status_message(status));
  } else {
    printf("%s\n%s\n", od_device_describe(device)->description, text);
  }
  od_status_free(status);
  od_string_free(text);
  od_tensor_release(b);
  od_tensor_release(one);
  od_tensor_release(a);
  return failed;
}
