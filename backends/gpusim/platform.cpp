#include "runtime/platform.hpp"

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

std::vector<const od_kernel*> library_kernels() { return {}; }

}  // namespace opdock::gpu::platform
