/* A backend of five functions and no kernels, which a test plugin changes before it returns it.
 * Its memory is the heap, but it does not tell the host so. */
#ifndef OPDOCK_TESTS_HEAP_BACKEND_H
#define OPDOCK_TESTS_HEAP_BACKEND_H

#include <opdock/plugin.h>

typedef struct heap_backend {
  const od_host* host;
  od_plugin table;
  od_device_info device;
  /* The first is `device`. */
  const od_device_info* devices[2];
  uint32_t device_count;
} heap_backend;

heap_backend* heap_backend_open(const od_host* host);

#endif
