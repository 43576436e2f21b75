#include "api.hpp"

#include <cstdio>

namespace opdock::ort {
namespace {

const OrtApi* connected_api = nullptr;
const OrtEpApi* connected_ep_api = nullptr;
Release connected_release{};

/// Never ORT_EP_FAIL, on which Python's sessions drop the provider and run again without it.
OrtErrorCode error_code_of(od_code code) {
  switch (code) {
    case OD_INVALID_ARGUMENT:
    case OD_OUT_OF_RANGE: return ORT_INVALID_ARGUMENT;
    case OD_UNSUPPORTED: return ORT_NOT_IMPLEMENTED;
    case OD_INVALID_FILE: return ORT_INVALID_GRAPH;
    default: return ORT_FAIL;
  }
}

/// It allocates nothing of ours, so it also serves when memory has run out.
OrtStatus* status_of(const OrtApi& functions, OrtErrorCode code, const char* message) noexcept {
  std::array<char, 2048> text{};
  std::snprintf(text.data(), text.size(), "opdock: %s", message);
  return functions.CreateStatus(code, text.data());
}

}  // namespace

OrtStatus* connect(const OrtApiBase& base) noexcept {
  Release found{};
  std::sscanf(base.GetVersionString(), "%d.%d.%d", &found[0], &found[1], &found[2]);
  if (found < Release{1, api_version, 0})
    return status_of(*base.GetApi(1), ORT_FAIL,
                     "this needs ONNX Runtime 1.24 or later; upgrade it");
  // Sessions of an earlier registration may be running, so nothing is written without need.
  if (const OrtApi* functions = base.GetApi(api_version); functions != connected_api) {
    connected_api = functions;
    connected_ep_api = functions->GetEpApi();
    connected_release = found;
  }
  return nullptr;
}

const OrtApi& api() { return *connected_api; }
const OrtEpApi& ep_api() { return *connected_ep_api; }
Release release() { return connected_release; }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api().ReleaseStatus);
  throw Error(
      api().GetErrorCode(status) == ORT_INVALID_ARGUMENT ? OD_INVALID_ARGUMENT : OD_INTERNAL,
      api().GetErrorMessage(status));
}

OrtStatus* current_exception_as_status() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return status_of(api(), error_code_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return status_of(api(), ORT_FAIL, "out of host memory");
  } catch (const std::exception& error) {
    return status_of(api(), ORT_FAIL, error.what());
  } catch (...) {
    return status_of(api(), ORT_FAIL, "an exception of unknown type");
  }
}

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location place) {
  api().ReleaseStatus(api().Logger_LogMessage(logger, level, message.c_str(), place.file_name(),
                                              static_cast<int>(place.line()), "opdock"));
}

}  // namespace opdock::ort
