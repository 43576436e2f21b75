#include "model_values.hpp"

#include <nanobind/stl/string.h>

#include <optional>
#include <string_view>
#include <unordered_map>

#include "objects.hpp"

namespace opdock::python {
namespace {

/// Up to this size, copying an array costs less than sharing its memory.
constexpr size_t most_copied_bytes = size_t{128} << 10;

/// They are kept for good.
struct {
  nb::handle array_class;
  nb::handle empty;
} numpy;

/// The memory of an array in C order. It is false if the array has no such buffer.
class ArrayBuffer {
 public:
  ArrayBuffer(nb::handle array, int flags) {
    is_held_ = PyObject_GetBuffer(array.ptr(), &view_, flags | PyBUF_C_CONTIGUOUS) == 0;
    if (!is_held_) PyErr_Clear();
  }
  ArrayBuffer(const ArrayBuffer&) = delete;
  ArrayBuffer& operator=(const ArrayBuffer&) = delete;
  ~ArrayBuffer() {
    if (is_held_) PyBuffer_Release(&view_);
  }

  explicit operator bool() const { return is_held_; }
  std::string_view format() const { return view_.format; }
  std::vector<int64_t> shape() const { return {view_.shape, view_.shape + view_.ndim}; }
  template <class T>
  std::span<T> as() const {
    if (!is_held_) throw nb::buffer_error("a new array has no buffer");
    return {static_cast<T*>(view_.buf), static_cast<size_t>(view_.len) / sizeof(T)};
  }

 private:
  Py_buffer view_{};
  bool is_held_;
};

/// Valid while the object is. Empty unless that is a str or bytes.
std::optional<std::string_view> text_in(PyObject* object) {
  if (object != nullptr && PyBytes_Check(object))
    return std::string_view(PyBytes_AsString(object), static_cast<size_t>(PyBytes_Size(object)));
  if (object == nullptr || !PyUnicode_Check(object)) return {};
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(object, &size);
  if (bytes == nullptr) throw nb::python_error();
  return std::string_view(bytes, static_cast<size_t>(size));
}

/// Adds the strings to those of `value`, and gives their positions there.
Tensor add_strings(const ArrayBuffer& objects, ModelValue& value, Device host) {
  std::unordered_map<std::string_view, int64_t> known;
  std::vector<int64_t> positions;
  positions.reserve(objects.as<PyObject*>().size());
  for (PyObject* object : objects.as<PyObject*>()) {
    const std::optional<std::string_view> text = text_in(object);
    if (!text) return {};
    const auto [entry, is_new] = known.try_emplace(*text, std::ssize(value.strings));
    if (is_new) value.strings.emplace_back(*text);
    positions.push_back(entry->second);
  }
  return tensor(positions, objects.shape(), host);
}

/// Absent unless the object is taken as it is. Sets `has_strings` for an array of those.
Tensor tensor_for(nb::handle object, ModelValue& value, bool& has_strings, Device host,
                  size_t most_bytes) {
  if (!object.type().is(numpy.array_class)) return Tensor::share(tensor_in(object));
  const ArrayBuffer buffer(object, PyBUF_FORMAT);
  if (!buffer) return {};
  has_strings = buffer.format() == "O";
  if (has_strings) return add_strings(buffer, value, host);
  const std::span bytes = buffer.as<const std::byte>();
  if (bytes.size() > most_bytes) return {};
  for (const NamedDType& named : all_dtypes) {
    const char* format = buffer_format(named.dtype);
    if (format != nullptr && buffer.format() == format)
      return from_bytes(bytes, buffer.shape(), named.dtype, host);
  }
  return {};
}

/// For what `convert` has given.
ModelValue converted_value(const std::string& name, nb::handle object, Device host) {
  ModelValue value;
  const auto part = [&](nb::handle item, bool& has_strings) {
    if (Tensor made = tensor_for(item, value, has_strings, host, SIZE_MAX)) return made;
    throw nb::type_error(("input '" + name + "' must hold only str or bytes").c_str());
  };
  if (nb::isinstance<nb::tuple>(object)) {
    value.kind = OD_MODEL_VALUE_MAP;
    value.keys = part(object[0], value.has_string_keys).values<int64_t>();
    value.tensors = {part(object[1], value.has_strings)};
  } else if (nb::isinstance<nb::list>(object)) {
    value.kind = OD_MODEL_VALUE_SEQUENCE;
    for (const nb::handle item : object) value.tensors.push_back(part(item, value.has_strings));
  } else {
    value.kind = OD_MODEL_VALUE_TENSOR;
    value.tensors = {part(object, value.has_strings)};
  }
  return value;
}

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

/// Makes the objects for one output. Equal strings are one object.
class OutputWriter {
 public:
  OutputWriter(const ModelValue& value, nb::handle to_array) : value_(value), to_array_(to_array) {
    strings_.reserve(value.strings.size());
    for (const std::string& text : value.strings)
      strings_.push_back(checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr)));
  }

  nb::object item(const Tensor& tensor) const {
    if (value_.has_strings) return string_array(tensor);
    if (to_array_.is_none()) return to_python(tensor);
    const char* format = buffer_format(tensor.dtype());
    if (format == nullptr || tensor.byte_count() > most_copied_bytes ||
        (tensor.device().info().flags & OD_DEVICE_HOST_MEMORY) == 0)
      return to_array_(to_python(tensor));
    nb::object array = numpy.empty(to_python(tensor.shape()), format);
    tensor.read(ArrayBuffer(array, PyBUF_WRITABLE).as<std::byte>());
    return array;
  }

  nb::object map() const {
    const nb::object values = item(value_.tensor()).attr("tolist")();
    nb::dict entries;
    for (size_t i = 0; i < value_.keys.size(); ++i) entries[key(i)] = values[i];
    return entries;
  }

  nb::object map_rows() const {
    const std::vector<float> values = value_.tensor().values<float>();
    std::vector<nb::object> keys;
    keys.reserve(value_.keys.size());
    // A copy of this dict has its table already, so it need not grow.
    const nb::dict pattern;
    for (size_t i = 0; i < value_.keys.size(); ++i) pattern[keys.emplace_back(key(i))] = nb::none();
    nb::list rows;
    const float* next = values.data();
    for (int64_t left = value_.tensor().shape()[0]; left > 0; --left) {
      const nb::object row = checked(PyDict_Copy(pattern.ptr()));
      for (const nb::object& each : keys) {
        if (PyDict_SetItem(row.ptr(), each.ptr(), checked(PyFloat_FromDouble(*next++)).ptr()) != 0)
          throw nb::python_error();
      }
      rows.append(row);
    }
    return rows;
  }

 private:
  nb::object key(size_t index) const {
    const int64_t stored = value_.keys[index];
    return value_.has_string_keys ? strings_[stored] : nb::int_(stored);
  }

  nb::object string_array(const Tensor& positions) const {
    nb::object array = numpy.empty(to_python(positions.shape()), "O");
    const ArrayBuffer buffer(array, PyBUF_WRITABLE);
    PyObject** slot = buffer.as<PyObject*>().data();
    for (const int64_t position : positions.values<int64_t>())
      Py_XDECREF(std::exchange(*slot++, strings_[position].inc_ref().ptr()));
    return array;
  }

  const ModelValue& value_;
  nb::handle to_array_;
  std::vector<nb::object> strings_;
};

}  // namespace

void find_numpy() {
  const nb::module_ module = nb::module_::import_("numpy");
  numpy = {nb::getattr(module, "ndarray").release(), nb::getattr(module, "empty").release()};
}

NamedValues values_in(const nb::dict& inputs, nb::handle convert, Device host) {
  NamedValues values;
  for (const auto [key, object] : inputs) {
    if (object.is_none()) continue;
    if (!nb::isinstance<nb::str>(key)) throw nb::type_error("pass the inputs by name");
    const auto name = nb::cast<std::string>(key);
    ModelValue& value = values[name];
    if (Tensor tensor = tensor_for(object, value, value.has_strings, host, most_copied_bytes)) {
      value.kind = OD_MODEL_VALUE_TENSOR;
      value.tensors.push_back(std::move(tensor));
    } else {
      value = converted_value(name, convert(key, object), host);
    }
  }
  return values;
}

nb::object to_python(const ModelValue& value, nb::handle to_array) {
  const OutputWriter writer(value, to_array);
  switch (value.kind) {
    case OD_MODEL_VALUE_TENSOR: return writer.item(value.tensor());
    case OD_MODEL_VALUE_MAP: return writer.map();
    case OD_MODEL_VALUE_MAP_ROWS: return writer.map_rows();
    case OD_MODEL_VALUE_NONE: return nb::none();
    default: break;
  }
  nb::list items;
  for (const Tensor& tensor : value.tensors) items.append(writer.item(tensor));
  return items;
}

}  // namespace opdock::python
