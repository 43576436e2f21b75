#include "heap_backend.h"

#include <stdlib.h>
#include <string.h>

static heap_backend backend;

static od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  *devices = backend.devices;
  *count = backend.device_count;
  return NULL;
}

static od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  (void)device;
  *memory = malloc(bytes);
  return *memory ? NULL : backend.host->make_status(OD_OUT_OF_MEMORY, "the heap is full");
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

heap_backend* heap_backend_open(const od_host* host) {
  backend = (heap_backend){
      .host = host,
      .table = {OD_PLUGIN_HEADER, .version = "1.2.3", .list_devices = list_devices,
                .allocate = allocate, .free = release, .copy_in = copy_in, .copy_out = copy_out},
      .device = {.struct_size = sizeof(od_device_info),
                 .device_class = OD_CLASS_ACCELERATOR,
                 .priority = 1,
                 .description = "the heap",
                 .alignment = 8},
      .devices = {&backend.device},
      .device_count = 1};
  return &backend;
}
