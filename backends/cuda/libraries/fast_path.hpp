// Entries of the kernel table for vendors' libraries. They come before the portable kernels, so a
// decline falls through to those, and explanations show its reason.
#pragma once

#include <cstdlib>
#include <opdock/sdk/kernel.hpp>
#include <string>

namespace opdock::gpu {

/// Declines a problem on which a portable kernel is done before a library's host code would be.
/// OPDOCK_FAST_PATHS=always lifts that, so that the conformance kit's small calls reach the
/// library. With `never`, every call goes to the portable kernels.
inline void need_enough_work(double multiply_adds, double least = 0x1p18) {
  const char* setting = std::getenv("OPDOCK_FAST_PATHS");
  const std::string_view wish = setting != nullptr ? setting : "";
  if (wish == "never") sdk::decline("OPDOCK_FAST_PATHS is never");
  if (wish == "always") least = 1;
  if (multiply_adds < least) sdk::decline("the problem is too small to gain from it");
}

inline constexpr od_dtype float_dtypes[] = {OD_F16, OD_BF16, OD_F32, OD_F64};
inline constexpr od_dtype half_dtypes[] = {OD_F16, OD_BF16};
inline constexpr od_dtype signed_byte_dtype[] = {OD_I8};

inline od_kernel fast_path_entry(const char* operator_name, const void* data,
                                 decltype(od_kernel::prepare) prepare) {
  return {.struct_size = sizeof(od_kernel),
          .flags = OD_KERNEL_STRIDED,
          .operator_name = operator_name,
          .schema_version = 1,
          .dtype_count = std::size(float_dtypes),
          .dtypes = float_dtypes,
          .data = data,
          .run = sdk::adapters::run_prepared,
          .prepare = prepare,
          .release = sdk::adapters::release};
}

/// For an operator of the second schema, and other dtypes than all the floats.
inline od_kernel with_dtypes(od_kernel entry, std::span<const od_dtype> dtypes) {
  entry.schema_version = 2;
  entry.dtype_count = static_cast<uint32_t>(dtypes.size());
  entry.dtypes = dtypes.data();
  return entry;
}

/// Every failure of `prepare` is a decline that starts with the library's name: a portable kernel
/// can still do the work.
template <std::unique_ptr<sdk::Prepared> (*prepare)(const sdk::Invocation&, sdk::Preparation&)>
od_kernel fast_path(const char* operator_name, const char* library) {
  return fast_path_entry(
      operator_name, library, [](const od_invocation* signature, od_preparation* answer) {
        return sdk::guard([&] {
          try {
            sdk::Preparation preparation(answer);
            answer->state = prepare(sdk::Invocation(signature), preparation).release();
          } catch (const Error& error) {
            sdk::decline(static_cast<const char*>(answer->state) +
                         (": " + std::string(error.what())));
          }
        });
      });
}

/// Stands for a library that the build lacked, and only ever gives `reason`.
inline od_kernel missing_fast_path(const char* operator_name, const char* reason) {
  return fast_path_entry(operator_name, reason, [](const od_invocation*, od_preparation* answer) {
    return sdk::host->make_status(OD_DECLINED, static_cast<const char*>(answer->state));
  });
}

}  // namespace opdock::gpu
