/* A program of ONNX Runtime's C API, which runs its model on opdock's best device. It includes and
 * links nothing of opdock's: program PREFIX/lib/libopdock-ort.so tools/demo/digits.onnx */
#include <onnxruntime_c_api.h>
#include <stdio.h>

enum { SIDE = 8, DIGITS = 10 };

/* The provider lists its devices with the best first. */
static const OrtEpDevice* first_of_opdock(const OrtApi* ort, const OrtEpDevice* const* devices,
                                          size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), "OpdockExecutionProvider") == 0) return devices[i];
  }
  return NULL;
}

static OrtStatus* classify(const OrtApi* ort, OrtSession* session, int* digit) {
  /* An upright stroke. */
  float pixels[SIDE][SIDE] = {{0}};
  for (int row = 0; row < SIDE; ++row) pixels[row][3] = pixels[row][4] = 1;
  const int64_t shape[] = {1, 1, SIDE, SIDE};
  const char* input_name = "images";
  const char* output_name = "odds";
  OrtMemoryInfo* host = NULL;
  OrtValue* image = NULL;
  OrtValue* result = NULL;
  const void* data = NULL;

  OrtStatus* status = ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host);
  if (!status)
    status = ort->CreateTensorWithDataAsOrtValue(host, pixels, sizeof pixels, shape, 4,
                                                 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &image);
  const OrtValue* input = image;
  if (!status) status = ort->Run(session, NULL, &input_name, &input, 1, &output_name, 1, &result);
  if (!status) status = ort->GetTensorData(result, &data);
  const float* odds = data;
  for (int i = 0; !status && i < DIGITS; ++i) {
    if (odds[i] > odds[*digit]) *digit = i;
  }
  ort->ReleaseValue(result);
  ort->ReleaseValue(image);
  ort->ReleaseMemoryInfo(host);
  return status;
}

int main(int argc, char** argv) {
  const OrtApi* ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (argc != 3 || ort == NULL) {
    fprintf(stderr, "usage, with ONNX Runtime 1.24 or later: %s libopdock-ort.so digits.onnx\n",
            argv[0]);
    return 2;
  }
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  int digit = 0;

  OrtStatus* status = ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "sample", &env);
  if (!status) status = ort->RegisterExecutionProviderLibrary(env, "opdock", argv[1]);
  if (!status) status = ort->GetEpDevices(env, &devices, &count);
  const OrtEpDevice* device = first_of_opdock(ort, devices, count);
  if (!status && !device) status = ort->CreateStatus(ORT_FAIL, "opdock has found no device");
  if (!status) status = ort->CreateSessionOptions(&options);
  if (!status)
    status = ort->SessionOptionsAppendExecutionProvider_V2(options, env, &device, 1, NULL, NULL, 0);
  /* Else ONNX Runtime would run by itself what opdock does not take. */
  if (!status) status = ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1");
  if (!status) status = ort->CreateSession(env, argv[2], options, &session);
  if (!status) status = classify(ort, session, &digit);

  const int failed = status != NULL;
  if (failed) {
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  } else {
    printf("On %s, it is a %d.\n", ort->GetKeyValue(ort->EpDevice_EpMetadata(device), "device"),
           digit);
  }
  ort->ReleaseStatus(status);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return failed;
}
