/* Shows which driver it was bound to. */
#include "heap_backend.h"

const char* driver_name(void);

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  heap_backend* backend = heap_backend_open(host);
  backend->device.driver_version = driver_name();
  return &backend->table;
}
