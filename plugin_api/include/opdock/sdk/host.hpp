// A C++ plugin's link to its host, and the one place where exceptions and statuses meet.
#pragma once

#include <opdock/plugin.h>

#include <memory>
#include <opdock/error.hpp>
#include <string>
#include <utility>

namespace opdock::sdk {

/// Set it first thing in `opdock_plugin`.
inline const od_host* host = nullptr;

/// Wrap the body of every function that the host calls.
template <class Body>
od_status* guard(Body&& body) noexcept {
  return catch_as_status(host->make_status, std::forward<Body>(body));
}

/// Throws the failure of a host function.
inline void check(od_status* status) {
  if (status == nullptr) return;
  const std::unique_ptr<od_status, void (*)(od_status*)> owned(status, host->status_free);
  throw Error(host->status_code(status), host->status_message(status));
}

/// From `prepare` or a decomposition: lets the host try another way. Users read the reason.
[[noreturn]] inline void decline(const std::string& reason) { throw Error(OD_DECLINED, reason); }

/// From a rule: the call makes no sense. The host puts the operator's name in front.
[[noreturn]] inline void refuse(const std::string& reason) {
  throw Error(OD_INVALID_ARGUMENT, reason);
}

}  // namespace opdock::sdk
