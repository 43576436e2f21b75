// Stopping a thread's work.
#include <nanobind/stl/optional.h>
#include <opdock/c/limits.h>

#include <algorithm>
#include <cmath>

#include "objects.hpp"

namespace opdock::python {
namespace {

/// Unlike opdock::Cancellation, it can also stand for one that was current.
struct AnyCancellation {
  detail::Owned<od_cancellation, od_cancellation_release> handle;
};

uint64_t milliseconds_in(std::optional<double> seconds) {
  if (!seconds) return 0;
  if (!(*seconds >= 0)) throw nb::value_error("the timeout is None, or 0 seconds or more");
  return static_cast<uint64_t>(std::clamp(std::ceil(*seconds * 1000), 1.0, 0x1p62));
}

}  // namespace

void bind_cancellation(nb::module_& module) {
  nb::class_<AnyCancellation>(
      module, "Cancellation",
      "Stops work on request, or after a timeout in seconds. See cancellable.")
      .def(
          "__init__",
          [](AnyCancellation* self, std::optional<double> timeout) {
            const auto made = detail::result_of<od_cancellation*>(od_cancellation_create,
                                                                  milliseconds_in(timeout));
            (new (self) AnyCancellation)->handle.reset(made);
          },
          nb::arg("timeout").none() = nb::none())
      .def(
          "request",
          [](const AnyCancellation& self) { od_cancellation_request(self.handle.get()); },
          "From any thread.");
  module.def(
      "swap_cancellation",
      [](const AnyCancellation* next) {
        AnyCancellation previous;
        previous.handle.reset(detail::result_of<od_cancellation*>(
            od_cancellation_set_current, next != nullptr ? next->handle.get() : nullptr));
        return previous.handle ? nb::cast(std::move(previous)) : nb::none();
      },
      nb::arg("cancellation").none());
}

}  // namespace opdock::python
