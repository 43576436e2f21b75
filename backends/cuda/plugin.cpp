// The plugin of cuda, hip and gpusim. It tells them apart only by runtime/platform.hpp.
#include <opdock/plugin.h>

#include <deque>
#include <string_view>

#include "kernel_table.hpp"
#include "kernels/chains/claims.hpp"
#include "kernels/product/fusion.hpp"
#include "runtime/copies.hpp"
#include "runtime/graphs.hpp"
#include "runtime/interop.hpp"
#include "runtime/options.hpp"
#include "runtime/platform.hpp"
#include "runtime/scoped_kernel.hpp"
#include "runtime/streams.hpp"

namespace opdock::gpu {
namespace {

/// The host tries them in order, so a fast path that declines leaves the call to a portable kernel.
struct Kernels {
  Kernels() {
    const auto add = [&](const od_kernel* kernel) {
      table.push_back(&entries.emplace_back(scoped(*kernel)));
    };
    for (const od_kernel* library : platform::library_kernels()) {
      const od_kernel* kernel = &entries.emplace_back(completed(*library));
      add(kernel);
      for (const od_kernel& fused : fused_through(*kernel)) add(&entries.emplace_back(fused));
    }
    for (const od_kernel* kernel : kernel_table()) add(kernel);
  }

  std::deque<od_kernel> entries;
  std::vector<const od_kernel*> table;
};

const void* extension(const char* name) {
  const std::string_view wanted = name;
  if (wanted == OD_EXTENSION_STREAMS) return streams_extension();
  if (wanted == OD_EXTENSION_PEER_COPY) return peer_copy_extension();
  if (wanted == OD_EXTENSION_GRAPHS) return graphs_extension();
  if (wanted == OD_EXTENSION_SUBGRAPHS) return chains_extension();
  if (wanted == OD_EXTENSION_INTEROP) return interop_extension();
  return nullptr;
}

}  // namespace
}  // namespace opdock::gpu

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  namespace gpu = opdock::gpu;
  opdock::sdk::host = host;
  // Never destroyed, since the host may read it while the process exits.
  static const gpu::Kernels* const kernels = new gpu::Kernels;
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .version = gpu::platform::identity().version,
                                .list_devices = gpu::list_devices,
                                .allocate = gpu::allocate,
                                .free = gpu::deallocate,
                                .copy_in = gpu::copy_in,
                                .copy_out = gpu::copy_out,
                                .extension = gpu::extension,
                                .kernels = kernels->table.data(),
                                .kernel_count = static_cast<uint32_t>(kernels->table.size()),
                                .prepared_bytes = 4096,
                                .set_option = gpu::set_option,
                                .query_free_bytes = gpu::query_free_bytes};
  return &plugin;
}
