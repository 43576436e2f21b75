#include "provider_options.hpp"

#include <fmt/core.h>

#include <charconv>

namespace opdock::ort {
namespace {

/// ONNX Runtime keeps a provider's options among the session's, under its name in lower case.
constexpr std::string_view option_prefix = "ep.opdockexecutionprovider.";

uint32_t threads_in(std::string_view text) {
  uint32_t threads = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (problem == std::errc() && end == text.data() + text.size()) return threads;
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("the option 'threads' is a count, or 0 for the default, not '{}'", text));
}

Fallback fallback_in(std::string_view text) {
  if (text == "allow") return Fallback::allow;
  if (text == "warn") return Fallback::warn;
  if (text == "error") return Fallback::error;
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("the option 'fallback' is allow, warn or error, not '{}'", text));
}

}  // namespace

PlanOptions apply_provider_options(Device device, const OrtSessionOptions* session) {
  const Owned<OrtKeyValuePairs> entries(
      get<OrtKeyValuePairs*>(api().GetSessionOptionsConfigEntries, session),
      api().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  api().GetKeyValuePairs(entries.get(), &keys, &values, &count);

  PlanOptions options{.device = device};
  for (size_t i = 0; i < count; ++i) {
    if (!std::string_view(keys[i]).starts_with(option_prefix)) continue;
    const std::string name = keys[i] + option_prefix.size();
    if (name == "threads") {
      options.threads = threads_in(values[i]);
    } else if (name == "fallback") {
      options.fallback = fallback_in(values[i]);
    } else if (name != "device_id") {  // By that, Python has chosen among the provider's devices.
      device.set_option(name, values[i]);
    }
  }
  return options;
}

}  // namespace opdock::ort
