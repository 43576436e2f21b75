// The cpu plugin: one device, which computes in ordinary memory on the calling thread and OpenMP's.
#include <opdock/plugin.h>

#include <opdock/sdk/host_memory.hpp>
#include <string>
#include <string_view>

#include "chains/claims.hpp"
#include "kernel_table.hpp"
#include "machine/memory.hpp"
#include "machine/processor.hpp"
#include "machine/target.hpp"
#include "machine/threads.hpp"
#include "onednn/onednn.hpp"

namespace opdock::cpu {
namespace {

struct Device {
  std::string description = processor_name() + " (" + target_name() + ")";
  std::string driver_version = onednn::version();
  od_device_info info{.struct_size = sizeof(od_device_info),
                      .device_class = OD_CLASS_CPU,
                      .flags = OD_DEVICE_HOST_MEMORY,
                      .priority = 10,
                      .handle = nullptr,
                      .description = description.c_str(),
                      .driver_version = driver_version.c_str(),
                      .alignment = sdk::host_memory::alignment,
                      .max_allocation = sdk::host_memory::max_allocation,
                      .total_memory = physical_memory()};
};

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  return sdk::guard([&] {
    choose_target();
    keep_threads_usable_after_fork();
    // Never destroyed, since the host may read it while the process exits.
    static const od_device_info* const info = &(new Device)->info;
    *devices = &info;
    *count = 1;
  });
}

const void* extension(const char* name) {
  return std::string_view(name) == OD_EXTENSION_SUBGRAPHS ? &chains_extension() : nullptr;
}

}  // namespace
}  // namespace opdock::cpu

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  namespace memory = opdock::sdk::host_memory;
  opdock::sdk::host = host;
  const auto kernels = opdock::cpu::kernel_table();
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .version = OPDOCK_CPU_VERSION,
                                .list_devices = opdock::cpu::list_devices,
                                .allocate = opdock::cpu::allocate_block,
                                .free = opdock::cpu::free_block,
                                .copy_in = memory::copy_in,
                                .copy_out = memory::copy_out,
                                .extension = opdock::cpu::extension,
                                .kernels = kernels.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size()),
                                .prepared_bytes = 4096};
  return &plugin;
}
