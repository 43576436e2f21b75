#include "runtime/platform.hpp"

#include <cstdlib>
#include <string_view>

#include "kernel_table.hpp"
#include "kernels/planning/formats.hpp"
#include "kernels/quantized/library_product.hpp"
#include "kernels/window.hpp"
#include "runtime/launch.hpp"

namespace opdock::gpu::platform {
namespace {

/// Like cuDNN, it wants a weight in the format of x, and cannot always add a bias: here, not for
/// an odd number of filters.
const od_kernel* choosy_convolution(const od_kernel& portable) {
  static const auto prepare = portable.prepare;
  static od_kernel choosy = portable;
  choosy.prepare = [](const od_invocation* signature, od_preparation* answer) {
    const sdk::ConvArgs args(signature);
    const auto both_have = [&](bool channels_last) {
      return has_format(args.x(), channels_last) && has_format(args.weight(), channels_last);
    };
    if (!both_have(false) && !both_have(true))
      return sdk::host->make_status(OD_DECLINED, "the stand-in for a library mixes no formats");
    if (!args.bias() || args.weight().extent(0) % 2 == 0) return prepare(signature, answer);
    return sdk::host->make_status(OD_DECLINED, "the stand-in for a library adds no such bias");
  };
  return &choosy;
}

/// Like cuBLASLt, it multiplies only signed bytes, in aligned lines that hold the terms of a sum.
const od_kernel& choosy_integer_product(const od_kernel& portable) {
  static const auto prepare = portable.prepare;
  static od_kernel choosy = portable;
  choosy.prepare = [](const od_invocation* signature, od_preparation* answer) {
    const sdk::IntMatmulArgs args(signature);
    const sdk::Operand a = args.a();
    const sdk::Operand b = args.b();
    if (a.dtype() == DType::i8 && !args.unsigned_b() && !args.a_zero() && !args.b_zero() &&
        a.is_row_major() && b.stride(-2) == 1 && b.stride(-1) % 4 == 0 && a.extent(-1) % 4 == 0 &&
        b.extent(-1) % 4 == 0)
      return prepare(signature, answer);
    return sdk::host->make_status(OD_DECLINED, "the stand-in for a library takes no such bytes");
  };
  return choosy;
}

}  // namespace

Identity identity() {
  return {OD_CLASS_SIMULATOR, 0, OPDOCK_GPUSIM_VERSION,
          /*kDLExtDev*/ 12,   0, /*has_library_options=*/true};
}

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
    if (name == "gemm" || name == "fused_matmul") kernels.push_back(kernel);
    if (name == "conv") kernels.push_back(choosy_convolution(*kernel));
    if (name != "int_matmul") continue;
    static const auto integer_products = integer_products_through(choosy_integer_product(*kernel));
    for (const od_kernel& product : integer_products) kernels.push_back(&product);
  }
  return kernels;
}

}  // namespace opdock::gpu::platform
