/* Memory and nothing else, so that every operator takes the route through the host. */
#include "heap_backend.h"

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  return &heap_backend_open(host)->table;
}
