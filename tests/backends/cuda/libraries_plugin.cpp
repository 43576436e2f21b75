// The product's own fast paths, which find stand_ins/ in place of NVIDIA's libraries.
#include "hosted_plugin.hpp"
#include "libraries/blas.hpp"
#include "libraries/blas_lt.hpp"
#include "libraries/dnn.hpp"
#include "runtime/launch.hpp"

std::vector<const od_kernel*> opdock::test::hosted_fast_paths() {
  static gpu::Device device{};
  // Timing engines on the host is slow, so only the tests of the options ask for it.
  device.allows_tf32 = device.autotunes = std::getenv("STAND_IN_OPTIONS") != nullptr;
  // The stand-ins only compare it.
  static gpu::Queue queue{reinterpret_cast<cudaStream_t>(&device)};
  hosted_handles = {&device, &queue};
#ifdef PLAIN_BLAS
  return gpu::blas_kernels();
#else
  std::vector<const od_kernel*> kernels = gpu::blas_lt_kernels();
  kernels.insert(kernels.end(),
                 {gpu::blas_lt_integer_kernel(), gpu::dnn_kernel(), gpu::dnn_attention_kernel()});
  return kernels;
#endif
}
