#include "runtime/platform.hpp"

#include "kernels/attention/library_attention.hpp"
#include "kernels/quantized/library_product.hpp"
#include "libraries/blas_lt.hpp"
#include "libraries/dnn.hpp"
#include "libraries/fast_path.hpp"
#include "nvidia/diagnosis.hpp"
#include "runtime/errors.hpp"

namespace opdock::gpu::platform {
namespace {

int newest_supported_cuda() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess) forget_last_error();
  return version;
}

}  // namespace

Identity identity() {
  return {OD_CLASS_GPU, 100, OPDOCK_CUDA_VERSION, /*kDLCUDA*/ 2, 1, /*has_library_options=*/true};
}

int count_devices() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return count;
  forget_last_error();
  throw Error(OD_NOT_FOUND, nvidia::explain_no_devices(error, cudaGetErrorString(error),
                                                       newest_supported_cuda(), CUDART_VERSION));
}

std::string driver_version() { return "CUDA " + nvidia::version_text(newest_supported_cuda()); }

std::string missing_code(const cudaDeviceProp& card) {
  return nvidia::explain_missing_code(OPDOCK_CUDA_ARCHITECTURES, card.name, card.major, card.minor);
}

std::vector<const od_kernel*> library_kernels() {
#ifdef OPDOCK_HAS_CUBLASLT
  std::vector<const od_kernel*> kernels = blas_lt_kernels();
  const od_kernel& bytes = *blas_lt_integer_kernel();
#else
  constexpr const char* no_blas = "cuBLASLt: this plugin was built without its headers";
  static const od_kernel matmul = missing_fast_path("matmul", no_blas);
  static const od_kernel gemm = missing_fast_path("gemm", no_blas);
  static const od_kernel fused = missing_fast_path("fused_matmul", no_blas);
  std::vector<const od_kernel*> kernels{&matmul, &gemm, &fused};
  static const od_kernel bytes =
      with_dtypes(missing_fast_path("int_matmul", no_blas), signed_byte_dtype);
#endif
  static const auto integer_products = integer_products_through(bytes);
  for (const od_kernel& kernel : integer_products) kernels.push_back(&kernel);
#ifdef OPDOCK_HAS_CUDNN
  kernels.push_back(dnn_kernel());
#else
  static const od_kernel conv =
      missing_fast_path("conv", "cuDNN: this plugin was built without the headers of cuDNN 9");
  kernels.push_back(&conv);
#endif
#ifdef OPDOCK_HAS_CUDNN_ATTENTION
  static const od_kernel attention = attention_through(*dnn_attention_kernel());
#else
  static const od_kernel attention = with_dtypes(
      missing_fast_path("attention",
                        "cuDNN: this plugin was built without the headers of cuDNN 9.5 or later"),
      half_dtypes);
#endif
  kernels.push_back(&attention);
  return kernels;
}

}  // namespace opdock::gpu::platform
