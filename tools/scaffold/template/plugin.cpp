// The device and its memory. The heap stands in for both until your driver's calls replace it.
// <opdock/plugin.h> has each function's contract.
#include <opdock/sdk/host_memory.hpp>

#include "kernel_table.hpp"

namespace backend {
namespace {

namespace heap = opdock::sdk::host_memory;

// Open the driver here. If there is no device, return host->make_status(OD_NOT_FOUND, "why").
od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  // `auto` never takes a simulator. Give real hardware its class, and a priority: cpu has 10.
  static constexpr od_device_info device{.struct_size = sizeof(od_device_info),
                                         .device_class = OD_CLASS_SIMULATOR,
                                         .priority = 0,
                                         .description = "mybackend, simulated on the heap",
                                         .alignment = heap::alignment,
                                         .max_allocation = heap::max_allocation};
  static constexpr const od_device_info* only = &device;
  *devices = &only;
  *count = 1;
  return nullptr;
}

od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  return heap::allocate(device, bytes, memory);
}

void release(od_device_handle device, od_memory memory) { heap::free(device, memory); }

od_status* copy_in(od_device_handle device, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes) {
  return heap::copy_in(device, stream, target, offset, source, bytes);
}

od_status* copy_out(od_device_handle device, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes) {
  return heap::copy_out(device, stream, target, source, offset, bytes);
}

}  // namespace
}  // namespace backend

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  opdock::sdk::host = host;
  const auto kernels = backend::kernel_table();
  // opdock caches the states of `prepared` kernels, and at 0 takes each of them for a large one.
  // Once you have such kernels, say here how many bytes a usual state holds.
  constexpr uint64_t prepared_bytes = 0;
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .version = "0.1.0",
                                .list_devices = backend::list_devices,
                                .allocate = backend::allocate,
                                .free = backend::release,
                                .copy_in = backend::copy_in,
                                .copy_out = backend::copy_out,
                                .kernels = kernels.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size()),
                                .prepared_bytes = prepared_bytes};
  return &plugin;
}
