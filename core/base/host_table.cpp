#include "base/host_table.hpp"

#include "base/log.hpp"
#include "base/settings.hpp"
#include "base/status.hpp"
#include "base/trace.hpp"

namespace opdock::core {
namespace {

/// For a service that has no way to report its failure, and whose loss does no harm.
template <class Body>
void best_effort(Body&& body) noexcept {
  od_status_free(guard(std::forward<Body>(body)));
}

constexpr od_host host_functions{
    .struct_size = sizeof(od_host),
    .abi_major = OD_ABI_MAJOR,
    .abi_minor = OD_ABI_MINOR,
    .make_status = od_status_create,
    .status_code = od_status_code,
    .status_message = od_status_message,
    .status_free = od_status_free,
    .log =
        [](od_log_level level, const char* message) {
          if (message != nullptr) best_effort([&] { log(level, message); });
        },
    .thread_budget = [] { return resolve_threads(); },
    .trace_begin =
        [](const char* name) {
          if (trace::is_on())
            best_effort([&] { trace::begin("plugin", name != nullptr ? name : ""); });
        },
    .trace_end = [] { best_effort(trace::end); },
};

}  // namespace

const od_host* host_table() { return &host_functions; }

}  // namespace opdock::core
