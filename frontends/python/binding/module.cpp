// opdock._core: what has to be compiled. _core.pyi describes it.
#include <nanobind/stl/string.h>

#include <opdock/cpp/settings.hpp>

#include "objects.hpp"

NB_MODULE(_core, module) {
  using namespace opdock;
  using namespace opdock::python;
  // Like the runtime's own state, the package's classes live as long as the process.
  nb::set_leak_warnings(false);
  connect_errors_and_log();

  nb::enum_<DType> dtypes(module, "DType", "The type of a tensor's elements.");
  for (const NamedDType& known : all_dtypes) dtypes.value(known.name.data(), known.dtype);
  bind_devices(module);
  bind_cancellation(module);
  bind_tensor(module);
  bind_operator(module);
  bind_dlpack(module);
  bind_model(module);

  module.def("connect", [](nb::handle tensor_class, nb::handle as_tensor, nb::handle as_dtype) {
    package = {tensor_class.inc_ref(), as_tensor.inc_ref(), as_dtype.inc_ref()};
  });
  module.def("version", od_version);
  module.def("set_threads", od_set_threads, nb::arg("count"),
             "Sets the host threads that one call may use; 0 means one for each processor.");
  module.def("threads", od_threads, "The host threads that one call may use.");
  module.def("set_fallback", [](od_fallback policy) { check(od_set_fallback(policy)); });
  module.def("start_trace", [] { od_trace_start(0); });
  module.def("stop_trace", stop_trace);
}
