/* 1.0/plugin.c as a later ABI would have it: longer structs, and much that this host lacks. */
#include <opdock/abi/peer_copy.h>
#include <opdock/plugin.h>

#define opdock_plugin present_plugin
#include "1.0/plugin.c"
#undef opdock_plugin

/* A copy with fields after its end, which are not zero. */
static void* longer(const void* sized) {
  static union {
    void* alignment;
    char bytes[256];
  } copies[16];
  static int used = 0;
  char* copy = copies[used++].bytes;
  const uint32_t size = *(const uint32_t*)sized;
  memset(copy, 0x7f, sizeof copies[0]);
  memcpy(copy, sized, size);
  *(uint32_t*)copy = size + 64;
  return copy;
}

static od_status* copy_within(const od_copy_end* target, const od_copy_end* source,
                              uint64_t bytes) {
  return copy_in(NULL, NULL, target->memory, target->offset,
                 (const char*)source->memory + source->offset, bytes);
}

static const void* extension(const char* name) {
  static const od_peer_copy_extension peer_copy = {sizeof(peer_copy), copy_within};
  if (strcmp(name, OD_EXTENSION_PEER_COPY) == 0) return longer(&peer_copy);
  return strcmp(name, "telepathy") == 0 ? &host : NULL;
}

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* services) {
  static const od_dtype dtypes[] = {OD_DTYPE(99, 4), OD_F32};
  static const od_kernel* kernels[2];
  static const od_operator_def* operators[2];
  const uint32_t unknown_flag = 1U << 30;

  od_kernel* known = longer(&add);
  known->flags |= unknown_flag;
  known->schema_version = 99;
  known->dtypes = dtypes;
  known->dtype_count = 2;
  od_kernel* unknown = longer(&add);
  unknown->operator_name = "foresee";
  kernels[0] = unknown;
  kernels[1] = known;

  od_operator_def* unreadable = longer(&twice);
  unreadable->schema_format = 99;
  unreadable->schema = "(not even JSON)";
  operators[0] = unreadable;
  operators[1] = longer(&twice);

  device_info.flags |= unknown_flag;
  device_info.device_class = 99;
  device_list[0] = longer(&device_info);

  od_plugin* plugin = longer(present_plugin(services));
  plugin->abi_minor += 7;
  plugin->extension = extension;
  plugin->kernels = kernels;
  plugin->operators = operators;
  plugin->kernel_count = plugin->operator_count = 2;
  return plugin;
}
