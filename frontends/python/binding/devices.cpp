// Plugins, devices and streams.
#include <nanobind/stl/string.h>
#include <opdock/c/interop.h>

#include "objects.hpp"

namespace opdock::python {
namespace {

/// Unlike opdock::Stream, it can also stand for the current stream or another library's.
struct AnyStream {
  Device device;
  detail::Owned<od_stream, od_stream_destroy> handle;
};

template <class Make, class... Args>
AnyStream make_stream(nb::handle choice, Make make, Args... args) {
  const Device device(device_in(choice).opened());
  od_stream* made =
      without_gil([&] { return detail::result_of<od_stream*>(make, device.raw(), args...); });
  return {device, detail::Owned<od_stream, od_stream_destroy>(made)};
}

nb::object dlpack_place(const Device& device) {
  int32_t type = 0;
  int32_t id = 0;
  const detail::Owned<od_status, od_status_free> refusal(
      od_device_to_dlpack(device.raw(), &type, &id));
  return refusal ? nb::object(nb::none()) : nb::make_tuple(type, id);
}

nb::object free_bytes(const Device& device) {
  const uint64_t bytes = without_gil([&] { return device.memory_usage().free_bytes; });
  return bytes == OD_UNKNOWN_BYTES ? nb::object(nb::none()) : nb::int_(bytes);
}

void bind_device_class(nb::module_& module) {
  nb::class_<Device>(module, "Device",
                     "A device, opened by a choice: 'cpu', 'cuda:1', 'cuda,cpu', the group "
                     "'npu:0+npu:1', or 'auto'.\n\n"
                     "Without one it is the default: that of OPDOCK_DEVICE, or else 'auto'.")
      .def(
          "__init__",
          [](Device* self, nb::handle choice) {
            const Device chosen = device_in(choice);
            new (self) Device(without_gil([&] { return chosen.opened(); }));
          },
          nb::arg("choice").none() = nb::none())
      .def_static("from_dlpack",
                  [](int32_t type, int32_t id) {
                    return Device(without_gil([&] {
                      return detail::result_of<od_device*>(od_device_from_dlpack, type, id);
                    }));
                  })
      .def_prop_ro("name", &Device::name)
      .def_prop_ro(
          "description", [](const Device& self) { return self.info().description; },
          "The hardware, for people.")
      .def_prop_ro("host", &Device::host, "The device that stands for the host beside this one.")
      .def_prop_ro(
          "members",
          [](const Device& self) {
            nb::list members;
            for (const Device member : self.members()) members.append(member);
            return members;
          },
          "The devices of a group; else only this one.")
      .def_prop_ro("free_bytes", free_bytes, "The bytes that it has left; None if unknown.")
      .def(
          "set_option",
          [](const Device& self, const std::string& name, const std::string& value) {
            without_gil([&] { self.set_option(name, value); });
          },
          nb::arg("name"), nb::arg("value"),
          "Sets an option that `opdock devices` lists. It must come before the device's first use.")
      .def_prop_ro("dlpack", dlpack_place, "DLPack's type and id; None if it cannot share memory.")
      .def(
          "synchronize", [](const Device& self) { without_gil([&] { self.synchronize(); }); },
          "Waits for all its streams, and raises a fault that one of them recorded.")
      .def(
          "release_cache", [](const Device& self) { without_gil([&] { self.release_cache(); }); },
          "Returns unused memory to the device.")
      .def(
          "__eq__", [](const Device& self, const Device& other) { return self == other; },
          nb::is_operator())
      .def("__hash__", [](const Device& self) { return reinterpret_cast<intptr_t>(self.raw()); })
      .def("__reduce__",
           [](const Device& self) {
             return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.name()));
           })
      .def("__str__", &Device::name)
      .def("__repr__", [](const Device& self) { return "Device('" + self.name() + "')"; });
}

void bind_stream_class(nb::module_& module) {
  const auto device = nb::arg("device").none() = nb::none();
  nb::class_<AnyStream>(module, "Stream", "A queue of work on a device. See use_stream.")
      .def(
          "__init__",
          [](AnyStream* self, nb::handle choice) {
            new (self) AnyStream(make_stream(choice, od_stream_create));
          },
          device)
      .def_static(
          "current", [](nb::handle choice) { return make_stream(choice, od_stream_get_current); },
          device, "The stream that this thread's calls go to.")
      .def_static(
          "from_native",
          [](od_native_stream native, nb::handle choice) {
            return make_stream(choice, od_stream_from_native, native);
          },
          nb::arg("native"), device,
          "Another library's stream, which must live as long as the process.")
      .def_prop_ro("device", [](const AnyStream& self) { return self.device; })
      .def_prop_ro(
          "native",
          [](const AnyStream& self) {
            const auto native =
                detail::result_of<od_native_stream>(od_stream_to_native, self.handle.get());
            return native == OD_NO_NATIVE_STREAM ? nb::object(nb::none()) : nb::int_(native);
          },
          "The driver's stream as a number; None if the device has none to show.")
      .def("make_current",
           [](const AnyStream& self) {
             check(od_stream_set_current(self.device.raw(), self.handle.get()));
           })
      .def("synchronize", [](const AnyStream& self) {
        check(without_gil([&] { return od_stream_synchronize(self.handle.get()); }));
      });
}

}  // namespace

Device device_in(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!nb::isinstance<nb::str>(object)) {
    nb::raise_type_error("a device is a Device or a name such as 'cpu', not %s",
                         Py_TYPE(object.ptr())->tp_name);
  }
  const auto choice = nb::cast<std::string>(object);
  return without_gil([&] { return Device(choice); });
}

void bind_devices(nb::module_& module) {
  bind_device_class(module);
  bind_stream_class(module);
  module.def("add_plugin_folder", [](const char* folder) { add_plugin_folder(folder); });
  module.def("add_plugin_file", [](const char* path) { add_plugin_file(path); });
  module.def("plugin_names", [] {
    nb::list names;
    for (const od_plugin_file* file : plugin_files()) names.append(file->name);
    return names;
  });
  module.def("load_all_plugins", [] { without_gil(load_all_plugins); });
  module.def(
      "set_cache_folder", [](const char* folder) { check(od_set_cache_folder(folder)); },
      nb::arg("folder").none());
  module.def("load_plugin", [](const std::string& name) {
    const od_plugin_report* report = without_gil([&] { return &load_plugin(name); });
    nb::list devices;
    for (od_device* device : std::span(report->devices, report->device_count))
      devices.append(Device(device));
    return devices;
  });
}

}  // namespace opdock::python
