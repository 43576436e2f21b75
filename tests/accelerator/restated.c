/* samples/npu, with another statement about itself. RESTATED says which:
 *
 *   1.0            none at all, as a binary of ABI 1.0
 *   bits           one more bit in a product than it has
 *   ulps           functions a little more exact than they are
 *   denormals      that it keeps them
 *   second         that only its second chip keeps them
 *   gpu            that it is a GPU
 *   extra-dtype    a kernel for a dtype that its operator lacks */
#include <dlfcn.h>
#include <opdock/abi/streams.h>
#include <opdock/plugin.h>
#include <stdlib.h>
#include <string.h>

enum { chip_count = 2, most_kernels = 64 };

static const od_plugin* npu;

static int says(const char* word) {
  const char* chosen = getenv("RESTATED");
  return chosen != NULL && strcmp(chosen, word) == 0;
}

static od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  static od_device_info chips[chip_count];
  static const od_device_info* pointers[chip_count];
  od_status* status = npu->list_devices(devices, count);
  if (status != NULL) return status;
  for (int i = 0; i < chip_count; ++i) {
    od_device_info* chip = &chips[i];
    *chip = *(*devices)[i];
    pointers[i] = chip;
    chip->option_count = 0;
    if (says("1.0")) chip->struct_size = offsetof(od_device_info, dtypes);
    if (says("gpu")) chip->device_class = OD_CLASS_GPU;
    if (says("bits")) chip->product_bits += 1;
    if (says("ulps")) chip->function_ulps = 6;
    if (says("denormals") || (says("second") && i == 1)) chip->flush_denormals = 0;
  }
  *devices = pointers;
  return NULL;
}

static const void* extension(const char* name) {
  static od_streams_extension streams;
  const void* found = npu->extension(name);
  if (found == NULL || !says("1.0")) return found;
  streams = *(const od_streams_extension*)found;
  streams.struct_size = offsetof(od_streams_extension, record_timed_event);
  return &streams;
}

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  static const od_dtype too_many[] = {OD_F32, OD_I32};
  static od_kernel kernels[most_kernels];
  static const od_kernel* pointers[most_kernels];
  static od_plugin table;
  const od_plugin* (*entry)(const od_host*) = NULL;
  void* const symbol = dlsym(dlopen(NPU_PLUGIN, RTLD_NOW), OD_PLUGIN_ENTRY_NAME);
  memcpy((void*)&entry, (const void*)&symbol, sizeof(entry));
  npu = entry(host);
  table = *npu;
  table.list_devices = list_devices;
  table.extension = extension;
  table.kernels = pointers;
  for (uint32_t i = 0; i < table.kernel_count; ++i) {
    od_kernel* kernel = &kernels[i];
    *kernel = *npu->kernels[i];
    pointers[i] = kernel;
    if (says("1.0")) kernel->struct_size = offsetof(od_kernel, unpack);
    if (says("extra-dtype") && strcmp(kernel->operator_name, "exp") == 0) {
      kernel->dtypes = too_many;
      kernel->dtype_count = 2;
    }
  }
  if (says("1.0")) {
    table.struct_size = offsetof(od_plugin, prepared_bytes);
    table.abi_minor = table.oldest_abi_minor = 0;
  }
  return &table;
}
