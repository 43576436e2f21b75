// The plugin's table, and the five functions that every backend has. An od_memory is a cl_mem.
#include <opdock/sdk/host.hpp>

#include "kernel_table.hpp"
#include "stream.hpp"

namespace opencl {
namespace {

using opdock::sdk::guard;

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  return guard([&] {
    // Never destroyed: at exit, the driver may be gone before this plugin.
    static const auto& found = *new std::vector(find_devices());
    static auto& infos = *new std::vector<const od_device_info*>;
    for (const auto& device : found) infos.push_back(&device->info());
    *devices = infos.data();
    *count = static_cast<uint32_t>(infos.size());
  });
}

od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  return guard([&] { *memory = device_of(device).allocate(bytes).release(); });
}

void release(od_device_handle /*device*/, od_memory memory) {
  clReleaseMemObject(static_cast<cl_mem>(memory));
}

od_status* copy_in(od_device_handle /*device*/, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes) {
  return guard([&] {
    check(clEnqueueWriteBuffer(stream_of(stream).queue(), static_cast<cl_mem>(target), CL_TRUE,
                               offset, bytes, source, 0, nullptr, nullptr),
          "copy to the device");
  });
}

od_status* copy_out(od_device_handle /*device*/, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes) {
  return guard([&] {
    check(clEnqueueReadBuffer(stream_of(stream).queue(), static_cast<cl_mem>(source), CL_TRUE,
                              offset, bytes, target, 0, nullptr, nullptr),
          "copy from the device");
    stream_of(stream).synchronize();
  });
}

const void* extension(const char* name) {
  return std::string_view(name) == OD_EXTENSION_STREAMS ? &streams_extension : nullptr;
}

}  // namespace
}  // namespace opencl

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  opdock::sdk::host = host;
  const auto kernels = opencl::kernel_table();
  static const od_plugin plugin{OD_PLUGIN_HEADER, .list_devices = opencl::list_devices,
                                .allocate = opencl::allocate, .free = opencl::release,
                                .copy_in = opencl::copy_in, .copy_out = opencl::copy_out,
                                .extension = opencl::extension, .kernels = kernels.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size()),
                                // A Launch and its constants. The device owns the built programs.
                                .prepared_bytes = 2048};
  return &plugin;
}
