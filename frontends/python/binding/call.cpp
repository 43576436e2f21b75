#include "call.hpp"

namespace opdock::python {
namespace {

/// Handing the lock to another thread and waiting for its return can take milliseconds.
bool is_brief(std::span<const od_value> args) {
  constexpr int64_t most = 1 << 16;
  int64_t product = 1;
  od_device* device = nullptr;
  for (const od_value& arg : args) {
    if (arg.kind == OD_VALUE_TENSORS) return false;
    if (arg.kind != OD_VALUE_TENSOR) continue;
    const od_operand& operand = *od_tensor_describe(arg.as.tensor);
    for (const int64_t extent : std::span(operand.shape, operand.rank)) {
      if (extent > most || (product *= std::max<int64_t>(extent, 1)) > most) return false;
    }
    if (device == nullptr) device = od_tensor_device(arg.as.tensor);
  }
  // Any other device may block, however little it is given.
  return device != nullptr && (od_device_describe(device)->flags & OD_DEVICE_HOST_MEMORY) != 0;
}

}  // namespace

od_value box_operand(nb::handle object) {
  if (object.type().is(package.tensor_class)) return od_box_tensor(tensor_in(object));
  PyObject* value = object.ptr();
  if (PyBool_Check(value)) return od_box_bool(static_cast<int32_t>(value == Py_True));
  if (PyFloat_Check(value)) return od_box_float(PyFloat_AS_DOUBLE(value));
  if (!PyLong_Check(value)) return od_box_tensor(tensor_in(object));
  const int64_t integer = PyLong_AsLongLong(value);
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return od_box_int(integer);
}

void run_call(const od_operator* op, bool is_bounded, od_device* device,
              std::span<const od_value> args, std::span<od_tensor*> results) {
  const auto call = [&] {
    return od_call(op, device, args.data(), static_cast<uint32_t>(args.size()), results.data(),
                   static_cast<uint32_t>(results.size()));
  };
  check(is_bounded && is_brief(args) ? call() : without_gil(call));
}

}  // namespace opdock::python
