// ONNX Runtime's C API: its tables of functions, its statuses and its log.
#pragma once

#include <onnxruntime_c_api.h>

#include <array>
#include <memory>
#include <opdock/error.hpp>
#include <source_location>
#include <string>

namespace opdock::ort {

/// The version of the API that is used, whichever headers the build had.
inline constexpr uint32_t api_version = 24;
inline constexpr const char* provider_name = "OpdockExecutionProvider";

/// Major, minor and patch.
using Release = std::array<int, 3>;

/// Must come before the three functions below. Gives the status for a release that is too old.
OrtStatus* connect(const OrtApiBase& base) noexcept;
const OrtApi& api();
const OrtEpApi& ep_api();
Release release();

/// Throws the failure of one of ONNX Runtime's functions.
void check(OrtStatus* status);

/// Calls one of ONNX Runtime's functions, whose last parameter receives its result.
template <class Result, class Function, class... Args>
Result get(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

/// With the function of the API that releases it.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// The exception that is being handled, as a status.
OrtStatus* current_exception_as_status() noexcept;

/// Runs the body of a function that ONNX Runtime calls.
template <class Body>
OrtStatus* as_status(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_exception_as_status();
  }
}

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location place = std::source_location::current());

}  // namespace opdock::ort
