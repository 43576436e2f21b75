#include "entries/statement.hpp"

#include <opdock/dtype.hpp>
#include <span>

namespace opdock::tools {

std::vector<std::string> stated_dtypes(const od_device_info& info) {
  std::vector<std::string> names;
  for (const od_dtype dtype : std::span(info.dtypes, info.dtype_count))
    names.emplace_back(name_of(static_cast<DType>(dtype)));
  return names;
}

std::string stated_precision(const od_device_info& info) {
  std::string text;
  const auto add = [&](bool is_stated, const std::string& part) {
    if (is_stated) text += (text.empty() ? "" : ", ") + part;
  };
  add(info.product_bits != 0, "products of " + std::to_string(info.product_bits) + " bits");
  add(info.function_ulps != 0, "functions within " + std::to_string(info.function_ulps) + " ulps");
  add((info.flush_denormals & OD_FLUSH_DENORMALS_F32) != 0, "flushed f32 denormals");
  add((info.flush_denormals & OD_FLUSH_DENORMALS_F16) != 0, "flushed f16 denormals");
  return text;
}

}  // namespace opdock::tools
