#include "runtime/platform.hpp"

#include <cstdlib>
#include <string_view>
#include <vector>

#include "kernel_table.hpp"
#include "kernels/attention.hpp"
#include "kernels/attention/library_attention.hpp"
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
    if (a.dtype() == DType::i8 && !args.unsigned_b() && !args.a_zero_point() &&
        !args.b_zero_point() && a.is_row_major() && b.stride(-2) == 1 && b.stride(-1) % 4 == 0 &&
        a.extent(-1) % 4 == 0 && b.extent(-1) % 4 == 0)
      return prepare(signature, answer);
    return sdk::host->make_status(OD_DECLINED, "the stand-in for a library takes no such bytes");
  };
  return choosy;
}

/// Like cuDNN, it takes plain prompts in halves. It is wrong for huge scores, as cuDNN may be: it
/// caps them at 2^20, which changes no ordinary result.
const od_kernel& capped_attention(const od_kernel& portable) {
  static const auto prepare = portable.prepare;
  static od_kernel capped = portable;
  capped.prepare = [](const od_invocation* signature, od_preparation* answer) {
    const sdk::AttentionArgs args(signature);
    const auto is_prompt = [](sdk::Operand heads) {
      return heads.extent(2) >= 16 && heads.extent(3) % 8 == 0 && heads.stride(3) == 1 &&
             element_count(heads.shape()) > 0;
    };
    if (!is_half(args.out().dtype()) || !is_prompt(args.query()) || !is_prompt(args.key()) ||
        args.mask() || args.bias() || args.key_counts() || args.softcap() != 0)
      return sdk::host->make_status(OD_DECLINED, "the stand-in for a library takes plain prompts");
    std::vector<od_value> values(signature->args, signature->args + signature->arg_count);
    values[sdk::AttentionArgs::softcap_index] = od_box_float(0x1p20);
    od_invocation with_cap = *signature;
    with_cap.args = values.data();
    return prepare(&with_cap, answer);
  };
  return capped;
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

// On request the portable kernels stand in for the libraries, so that what is built on those runs.
std::vector<const od_kernel*> library_kernels() {
  const char* setting = std::getenv("OPDOCK_FAST_PATHS");
  std::vector<const od_kernel*> kernels;
  if (setting == nullptr || std::string_view(setting) != "always") return kernels;
  for (const od_kernel* kernel : kernel_table()) {
    const std::string_view name = kernel->operator_name;
    if (name == "gemm" || name == "fused_matmul") kernels.push_back(kernel);
    if (name == "conv") kernels.push_back(choosy_convolution(*kernel));
    if (name == "attention") {
      static const od_kernel attention = attention_through(capped_attention(*kernel));
      kernels.push_back(&attention);
    }
    if (name != "int_matmul") continue;
    static const auto integer_products = integer_products_through(choosy_integer_product(*kernel));
    for (const od_kernel& product : integer_products) kernels.push_back(&product);
  }
  return kernels;
}

}  // namespace opdock::gpu::platform
