#include "runtime/platform.hpp"

#include <cstdlib>
#include <string_view>

#include "kernel_table.hpp"
#include "runtime/launch.hpp"

namespace opdock::gpu::platform {

Identity identity() { return {OD_CLASS_SIMULATOR, 0, OPDOCK_GPUSIM_VERSION, /*kDLExtDev*/ 12, 0}; }

int count_devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "starting the simulator");
  return count;
}

std::string driver_version() { return "gpusim " OPDOCK_GPUSIM_VERSION; }

std::string missing_code(const cudaDeviceProp& /*card*/) { return {}; }

// On request the portable products stand in for the libraries, so that what is built on those runs.
std::vector<const od_kernel*> library_kernels() {
  const char* setting = std::getenv("OPDOCK_FAST_PATHS");
  std::vector<const od_kernel*> kernels;
  if (setting == nullptr || std::string_view(setting) != "always") return kernels;
  for (const od_kernel* kernel : kernel_table()) {
    const std::string_view name = kernel->operator_name;
    if (name == "gemm" || name == "conv") kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace opdock::gpu::platform
