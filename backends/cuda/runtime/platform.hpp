// What truly differs between cuda, hip and gpusim. Each of them defines these in a file of its own.
#pragma once

#include <cuda_runtime.h>
#include <opdock/plugin.h>

#include <string>
#include <vector>

namespace opdock::gpu::platform {

struct Identity {
  od_device_class device_class;
  int32_t priority;
  const char* version;  ///< The plugin's own.
  int32_t dlpack_type;
  intptr_t default_stream;           ///< As DLPack's Python protocol writes it for that type.
  bool has_library_options = false;  ///< Those of runtime/options.hpp.
};

Identity identity();

/// 1 or more. Otherwise throws an Error that gives the reason and the cure.
int count_devices();

/// For people; asked only after `count_devices` has succeeded.
std::string driver_version();

/// Why this build has no code for the card, and the cure; empty if it has.
std::string missing_code(const cudaDeviceProp& card);

/// Fast paths, which are tried before the portable kernels.
std::vector<const od_kernel*> library_kernels();

}  // namespace opdock::gpu::platform
