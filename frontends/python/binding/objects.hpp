// Python's objects as the runtime's, and back.
#pragma once

#include <filesystem>
#include <opdock/cpp/tensor.hpp>

#include "boundary.hpp"

namespace opdock::python {

/// The parts of the package that are written in Python. They are kept for good.
struct Package {
  /// Derives from the compiled class.
  nb::handle tensor_class;
  nb::handle convert_arguments;
  nb::handle as_dtype;
  nb::handle warn_caller;
};
inline Package package;

/// Null if the object is no tensor.
inline od_tensor* tensor_in(nb::handle object) {
  if (!object.type().is(package.tensor_class) && !nb::isinstance<Tensor>(object)) return nullptr;
  return nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object)->raw() : nullptr;
}

inline nb::object to_python(Tensor tensor, nb::handle tensor_class = package.tensor_class) {
  nb::object object = nb::inst_alloc(tensor_class);
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

inline nb::tuple to_python(Ints values) {
  nb::list list;
  for (const int64_t value : values) list.append(value);
  return nb::tuple(list);
}

/// Takes what os.fsencode gives.
inline std::filesystem::path path_in(const nb::bytes& path) {
  return std::u8string(static_cast<const char8_t*>(path.data()), path.size());
}

/// In the notation of the module `struct`. Null if it has none.
const char* buffer_format(DType dtype);

/// A Device, a choice such as "cuda,cpu", or None for the default.
Device device_in(nb::handle object);

void bind_cancellation(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_operator(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace opdock::python
