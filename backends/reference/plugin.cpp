// The reference backend: slow, and obviously right. It is the oracle for the other backends, so it
// shares no arithmetic with them.
#include <opdock/sdk/host_memory.hpp>

#include "kernel_table.hpp"

namespace {

namespace memory = opdock::sdk::host_memory;

constexpr od_device_info device{.struct_size = sizeof(od_device_info),
                                .device_class = OD_CLASS_REFERENCE,
                                .flags = OD_DEVICE_HOST_MEMORY,
                                .description = "plain loops in f64 and exact integers",
                                .alignment = memory::alignment,
                                .max_allocation = memory::max_allocation};

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  static constexpr const od_device_info* only = &device;
  *devices = &only;
  *count = 1;
  return nullptr;
}

}  // namespace

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  // A plugin that borrows these kernels comes here again, perhaps while they run.
  if (opdock::sdk::host != host) opdock::sdk::host = host;
  const auto kernels = opdock::reference::kernel_table();
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .version = OPDOCK_VERSION,
                                .list_devices = list_devices,
                                .allocate = memory::allocate,
                                .free = memory::free,
                                .copy_in = memory::copy_in,
                                .copy_out = memory::copy_out,
                                .kernels = kernels.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size())};
  return &plugin;
}
