// A backend without kernels, as an NPU's would be: it only compiles regions of plans. The heap
// stands in for the device's memory.
#include <opdock/plugin.h>

#include <opdock/sdk/host_memory.hpp>
#include <string_view>

#include "compiler.hpp"

namespace {

namespace memory = opdock::sdk::host_memory;

constexpr od_device_info only_device{.struct_size = sizeof(od_device_info),
                                     .device_class = OD_CLASS_SIMULATOR,
                                     .description = "a graph compiler without kernels",
                                     .alignment = memory::alignment,
                                     .max_allocation = memory::max_allocation};

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  static const od_device_info* const first = &only_device;
  *devices = &first;
  *count = 1;
  return nullptr;
}

const void* extension(const char* name) {
  return std::string_view(name) == OD_EXTENSION_SUBGRAPHS ? &sample::compiler : nullptr;
}

}  // namespace

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  static const od_plugin plugin{
      OD_PLUGIN_HEADER,      .list_devices = list_devices, .allocate = memory::allocate,
      .free = memory::free,  .copy_in = memory::copy_in,   .copy_out = memory::copy_out,
      .extension = extension};
  opdock::sdk::host = host;
  return &plugin;
}
