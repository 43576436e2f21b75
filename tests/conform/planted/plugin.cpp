// A simulated accelerator with opaque memory, deferred streams and kernels of its own. It keeps
// the whole contract, unless the environment variable PLANTED_BUG names one of bugs.def.
#include <cstdlib>
#include <planted/generated/definitions.hpp>

#include "kernels.hpp"

namespace planted {
namespace {

namespace adapters = sdk::adapters;

constexpr uint32_t row_major = 0;
constexpr uint32_t strided = OD_KERNEL_STRIDED;

constexpr od_dtype every_dtype[] = {OD_BOOL, OD_I8,  OD_I16, OD_I32,  OD_I64, OD_U8, OD_U16,
                                    OD_U32,  OD_U64, OD_F16, OD_BF16, OD_F32, OD_F64};
constexpr od_dtype castable[] = {OD_U8, OD_I32, OD_I64, OD_F16, OD_BF16, OD_F32};
constexpr od_dtype numbers[] = {OD_I32, OD_I64, OD_F16, OD_F32};
constexpr od_dtype integers[] = {OD_I32, OD_I64};
constexpr od_dtype floats[] = {OD_F16, OD_F32};
constexpr od_dtype floats_and_bf16[] = {OD_F16, OD_F32, OD_BF16};
constexpr od_dtype floats_and_i32[] = {OD_F16, OD_F32, OD_I32};
constexpr od_dtype floats_and_i64[] = {OD_F16, OD_F32, OD_I64};

using DTypes = opdock::List<od_dtype>;

template <class Args, void (*kernel)(const Args&)>
od_kernel direct(const char* name, uint32_t flags, DTypes dtypes) {
  return {sizeof(od_kernel), flags,         name,    1,
          dtypes.count(),    dtypes.data(), nullptr, adapters::run_direct<Args, kernel>};
}

template <class Args, kernels::Prepared (*kernel)(const Args&, sdk::Preparation&)>
od_kernel prepared(const char* name, uint32_t flags, DTypes dtypes) {
  return {sizeof(od_kernel),
          flags,
          name,
          1,
          dtypes.count(),
          dtypes.data(),
          nullptr,
          adapters::run_prepared,
          adapters::prepare<Args, kernel>,
          adapters::release,
          adapters::pack,
          has(Bug::unpack_missing) ? nullptr : adapters::unpack};
}

/// Written by hand, since a manifest has one kernel for each operator and no room for bugs.
opdock::List<const od_kernel*> kernel_table() {
  static const std::array listed{
      direct<sdk::CopyArgs, kernels::copy>("copy", strided, every_dtype),
      prepared<sdk::CastArgs, kernels::cast>("cast", strided, castable),
      direct<sdk::GatherArgs, kernels::gather>("gather", strided, numbers),
      direct<sdk::AddArgs, kernels::add>("add", strided, numbers),
      direct<sdk::MulArgs, kernels::mul>("mul", strided, numbers),
      direct<sdk::MaximumArgs, kernels::maximum>("maximum", strided, numbers),
      direct<sdk::TruncDivArgs, kernels::trunc_div>("trunc_div", row_major, integers),
      direct<sdk::ExpArgs, kernels::exp>("exp", row_major,
                                         has(Bug::false_dtype) ? DTypes(floats_and_bf16) : floats),
      prepared<sdk::GeluArgs, kernels::gelu>("gelu", row_major, floats),
      prepared<LeakyReluArgs, kernels::leaky_relu>("planted::leaky_relu", row_major, floats),
      direct<sdk::SumArgs, kernels::sum>("sum", row_major, floats_and_i64),
      direct<sdk::ArgmaxArgs, kernels::argmax>("argmax", strided, floats_and_i32),
      direct<sdk::SoftmaxArgs, kernels::softmax>("softmax", strided, floats),
      direct<sdk::LayerNormArgs, kernels::layer_norm>(
          "layer_norm", has(Bug::false_strided_flag) ? strided : row_major, floats),
      prepared<sdk::MatmulArgs, kernels::tiled_matmul>("matmul", strided, floats),
      direct<sdk::MatmulArgs, kernels::plain_matmul>("matmul", strided, floats_and_i32),
  };
  static std::array<const od_kernel*, listed.size()> pointers;
  for (size_t i = 0; i < listed.size(); ++i) pointers[i] = &listed[i];
  return pointers;
}

Bug bug_named(std::string_view wanted) {
  if (wanted.empty()) return Bug::none;
#define BUG(name, effect) \
  if (wanted == #name) return Bug::name;
#include "bugs.def"
#undef BUG
  return Bug::unknown;
}

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  if (has(Bug::unknown)) {
    return sdk::host->make_status(
        OD_INVALID_ARGUMENT,
        "PLANTED_BUG names no bug; unset it, or take a name from tests/conform/planted/bugs.def");
  }
  static constexpr od_device_info device{.struct_size = sizeof(od_device_info),
                                         .device_class = OD_CLASS_SIMULATOR,
                                         .description = "A simulated accelerator",
                                         .driver_version = "1.0",
                                         .alignment = memory::alignment,
                                         .max_allocation = memory::max_allocation,
                                         .total_memory = memory::capacity};
  static constexpr const od_device_info* only = &device;
  *devices = &only;
  *count = 1;
  return nullptr;
}

const void* extension(const char* name) {
  const bool is_known = std::string_view(name) == OD_EXTENSION_STREAMS || has(Bug::any_extension);
  return is_known ? streams_extension() : nullptr;
}

od_plugin make_plugin() {
  const char* bug = std::getenv("PLANTED_BUG");
  chosen_bug = bug_named(bug != nullptr ? bug : "");
  const opdock::List<const od_kernel*> table = kernel_table();
  return {OD_PLUGIN_HEADER,
          .version = "1.0",
          .list_devices = list_devices,
          .allocate = memory::allocate,
          .free = memory::free,
          .copy_in = memory::copy_in,
          .copy_out = memory::copy_out,
          .extension = extension,
          .kernels = table.data(),
          .operators = operator_table().data(),
          .kernel_count = table.count(),
          .operator_count = static_cast<uint32_t>(operator_table().size()),
          .prepared_bytes = 256};
}

}  // namespace
}  // namespace planted

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  opdock::sdk::host = host;
  static const od_plugin plugin = planted::make_plugin();
  return &plugin;
}
