#include "runtime/platform.hpp"

#include <sstream>

#include "agents.hpp"
#include "runtime/errors.hpp"

#ifdef OPDOCK_BLAS_LIBRARY
#include "libraries/blas.hpp"
#endif

namespace opdock::gpu::platform {
namespace {

/// gfx90a of `gfx90a:sramecc+:xnack-`.
std::string without_features(const std::string& target) {
  return target.substr(0, target.find(':'));
}

std::string missing_code_for(const std::string& target) {
  const std::string architecture = without_features(target);
  std::istringstream list(OPDOCK_HIP_ARCHITECTURES);
  for (std::string built; std::getline(list, built, ',');) {
    if (without_features(built) == architecture) return "";
  }
  return "the GPU is a " + architecture +
         ", and this build has code for " OPDOCK_HIP_ARCHITECTURES "; build with " + architecture +
         " in OPDOCK_HIP_ARCHITECTURES";
}

}  // namespace

Identity identity() { return {OD_CLASS_GPU, 90, OPDOCK_HIP_PLUGIN_VERSION, /*kDLROCM*/ 10, 0}; }

int count_devices() {
  for (const std::string& architecture : amd::gpu_architectures()) {
    // An early HIP aborts the process in its first call if it sees even one such GPU.
    const std::string problem = missing_code_for(architecture);
    if (HIP_VERSION_MAJOR < 6 && !problem.empty())
      throw Error(OD_UNSUPPORTED, problem + ", or hide that GPU with ROCR_VISIBLE_DEVICES");
  }
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipSuccess && count > 0) return count;
  forget_last_error();
  throw Error(OD_NOT_FOUND, std::string("HIP offers no GPU (") + hipGetErrorName(error) +
                                "); check HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES");
}

std::string driver_version() {
  int version = 0;
  if (hipRuntimeGetVersion(&version) != hipSuccess) forget_last_error();
  return "HIP " + std::to_string(version / 10'000'000) + "." +
         std::to_string(version / 100'000 % 100);
}

std::string missing_code(const hipDeviceProp_t& card) { return missing_code_for(card.gcnArchName); }

std::vector<const od_kernel*> library_kernels() {
#ifdef OPDOCK_BLAS_LIBRARY
  return blas_kernels();
#else
  return {};
#endif
}

}  // namespace opdock::gpu::platform
