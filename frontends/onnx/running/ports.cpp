#include "running/ports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "error_context.hpp"
#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {

od_dtype declared_dtype(const Declaration& declaration) {
  if (declaration.element_type == 0 || declaration.type.has_strings) return 0;
  return raw(storage_dtype_of(declaration.element_type));
}

/// What stands before the elements in a port's text, such as "sequence of ".
std::string describe_container(od_model_value_kind kind, bool has_string_keys) {
  const std::string map = fmt::format("map from {} to ", has_string_keys ? "string" : "i64");
  if (kind == OD_MODEL_VALUE_MAP) return map;
  if (kind == OD_MODEL_VALUE_MAP_ROWS) return "sequence of " + map;
  return kind == OD_MODEL_VALUE_SEQUENCE ? "sequence of " : "";
}

std::string describe(const Declaration& declaration, od_dtype dtype) {
  const ValueType& type = declaration.type;
  std::string dtype_name(dtype == 0 ? "any" : name_of(static_cast<DType>(dtype)));
  if (type.has_strings) dtype_name = "string";
  if (const NarrowType* narrow = narrow_type_of(declaration.element_type))
    dtype_name = fmt::format("{} in {}", narrow->name(), dtype_name);
  const std::string head = fmt::format(
      "{}: {}{}{}", declaration.name, type.is_optional ? "optional " : "",
      describe_container(static_cast<od_model_value_kind>(type.kind), type.has_string_keys),
      dtype_name);
  if (type.kind == ValueKind::map || type.kind == ValueKind::map_rows) return head;
  std::string extents = declaration.shape ? "" : "...";
  for (const Dimension& dimension : declaration.shape.value_or(std::vector<Dimension>())) {
    if (!extents.empty()) extents += ", ";
    if (dimension.extent != OD_DYNAMIC) {
      extents += std::to_string(dimension.extent);
    } else {
      extents += dimension.name.empty() ? "?" : dimension.name;
    }
  }
  return fmt::format("{}[{}]", head, extents);
}

bool has_dtype(const Tensor& tensor, const od_model_port& port) {
  if (port.has_strings != 0) return tensor.dtype() == DType::i64;
  return port.dtype == 0 || port.dtype == raw(tensor.dtype());
}

bool has_shape(const Tensor& tensor, const od_model_port& port) {
  // Exporters declare one shape for a sequence whose tensors have several.
  if (port.kind != OD_MODEL_VALUE_TENSOR) return true;
  const Ints shape = tensor.shape();
  return port.rank < 0 || std::equal(
                              shape.begin(), shape.end(), port.shape, port.shape + port.rank,
                              [](int64_t extent, int64_t wanted) {
                                return wanted == OD_DYNAMIC || extent == wanted;
                              });
}

bool is_sub_byte(const NarrowType* type) { return type != nullptr && type->bits < 8; }

/// The first byte that stands for no value of a type of under 8 bits. This waits for the device.
std::optional<int> byte_outside(const NarrowType* type, const Tensor& tensor) {
  if (!is_sub_byte(type) || tensor.is_placeholder()) return {};
  std::vector<int8_t> bytes(tensor.byte_count());
  tensor.read(std::as_writable_bytes(std::span(bytes)));
  for (const int8_t byte : bytes) {
    const int value = type->dtype == DType::i8 ? byte : static_cast<uint8_t>(byte);
    if (value < type->lowest() || value > type->highest()) return value;
  }
  return {};
}

}  // namespace

Ports::Ports(std::string_view role, const std::vector<Declaration>& declarations,
             const std::function<bool(size_t)>& has_default)
    : role_(role), ports_(declarations.size()) {
  for (size_t index = 0; index < declarations.size(); ++index) {
    const Declaration& declaration = declarations[index];
    const od_dtype dtype = in_context(fmt::format("{} '{}'", role, declaration.name),
                                      [&] { return declared_dtype(declaration); });
    Port& port = ports_[index];
    port.name = declaration.name;
    port.narrow = narrow_type_of(declaration.element_type);
    port.text = describe(declaration, dtype);
    if (declaration.shape) {
      for (const Dimension& dimension : *declaration.shape) {
        port.shape.push_back(dimension.extent);
        port.dimension_names.push_back(dimension.extent == OD_DYNAMIC ? dimension.name : "");
      }
    }
    for (const std::string& name : port.dimension_names)
      port.dimension_pointers.push_back(name.c_str());
    port.raw = {.struct_size = sizeof(od_model_port),
                .dtype = dtype,
                .rank = declaration.shape ? static_cast<int32_t>(port.shape.size()) : -1,
                .has_default = has_default && has_default(index) ? 1U : 0U,
                .name = port.name.c_str(),
                .shape = port.shape.data(),
                .text = port.text.c_str(),
                .dimension_names = port.dimension_pointers.data(),
                .narrow_type = narrow_type_name(declaration.element_type),
                .kind = static_cast<od_model_value_kind>(declaration.type.kind),
                .is_optional = declaration.type.is_optional ? 1U : 0U,
                .has_strings = declaration.type.has_strings ? 1U : 0U,
                .has_string_keys = declaration.type.has_string_keys ? 1U : 0U};
    pointers_.push_back(&port.raw);
    indices_.emplace(port.name, index);
  }
}

size_t Ports::position_of_output(const char* name) const {
  if (name == nullptr) throw Error(OD_INVALID_ARGUMENT, "the name of an output is NULL");
  if (const auto entry = indices_.find(name); entry != indices_.end()) return entry->second;
  std::string text = fmt::format("there is no output named '{}'; the model gives:", name);
  for (const Port& port : ports_) text += "\n  " + port.text;
  throw Error(OD_INVALID_ARGUMENT, text);
}

template <class Value>
size_t Ports::position_of_input(std::span<const char* const> names, size_t given,
                                const std::vector<Value>& matched) const {
  const char* name = names[given];
  if (name == nullptr) refuse(fmt::format("the name of input {} is NULL", given));
  const auto entry = indices_.find(name);
  if (entry == indices_.end()) refuse(fmt::format("there is no input named '{}'", name));
  if (matched[entry->second]) refuse(fmt::format("input '{}' is given twice", name));
  return entry->second;
}

template <class Value>
void Ports::require_complete(const std::vector<Value>& matched) const {
  std::string missing;
  for (size_t index = 0; index < ports_.size(); ++index) {
    const od_model_port& port = ports_[index].raw;
    if (matched[index] || port.has_default != 0 || port.is_optional != 0) continue;
    missing += fmt::format("{}'{}'", missing.empty() ? "" : ", ", port.name);
  }
  if (!missing.empty()) refuse("missing input " + missing);
}

void Ports::check_tensor(const Port& port, const Tensor& tensor) const {
  if (!tensor) refuse(fmt::format("input '{}' was never given a value", port.name));
  if (!has_dtype(tensor, port.raw) || !has_shape(tensor, port.raw)) {
    const bool has_strings = port.raw.has_strings != 0 && has_dtype(tensor, port.raw);
    refuse(fmt::format("input '{}' has the wrong {}: it is {}{}", port.name,
                       has_dtype(tensor, port.raw) ? "shape" : "dtype",
                       has_strings ? "string" : name_of(tensor.dtype()),
                       to_string(tensor.shape())));
  }
  const NarrowType* narrow = port.narrow;
  if (const std::optional<int> byte = byte_outside(narrow, tensor)) {
    refuse(fmt::format("input '{}' holds {}, but each byte must be one {}, from {} to {}",
                       port.name, *byte, narrow->name(), narrow->lowest(), narrow->highest()));
  }
}

void Ports::check_value(const Port& port, const ModelValue& value) const {
  if (value.kind == OD_MODEL_VALUE_NONE) {
    if (port.raw.is_optional != 0) return;
    refuse(fmt::format("input '{}' is empty, but is not optional", port.name));
  }
  const bool has_other_elements =
      !value.tensors.empty() && value.has_strings != (port.raw.has_strings != 0);
  if (value.kind != port.raw.kind || has_other_elements ||
      value.has_string_keys != (port.raw.has_string_keys != 0)) {
    const std::string container = describe_container(value.kind, value.has_string_keys);
    refuse(fmt::format("input '{}' has the wrong type: it is a {}{}", port.name,
                       container.empty() ? "tensor of " : container,
                       value.has_strings ? "strings" : "numbers"));
  }
  if (value.kind != OD_MODEL_VALUE_SEQUENCE && value.tensors.size() != 1)
    refuse(fmt::format("input '{}' must have one tensor, not {}", port.name, value.tensors.size()));
  for (const Tensor& tensor : value.tensors) check_tensor(port, tensor);
  if (value.kind == OD_MODEL_VALUE_MAP &&
      value.tensors[0].shape() != Ints{std::ssize(value.keys)}) {
    refuse(fmt::format("input '{}' has {} keys, but its values are {}", port.name,
                       value.keys.size(), to_string(value.tensors[0].shape())));
  }
}

std::vector<Tensor> Ports::match_some(std::span<const char* const> names,
                                      std::span<od_tensor* const> tensors) const {
  std::vector<Tensor> matched(ports_.size());
  for (size_t given = 0; given < names.size(); ++given) {
    const size_t index = position_of_input(names, given, matched);
    if (!is_plain_tensor(ports_[index].raw)) refuse_as_tensor(ports_[index]);
    matched[index] = Tensor::share(tensors[given]);
    check_tensor(ports_[index], matched[index]);
  }
  return matched;
}

std::vector<Tensor> Ports::match(std::span<const char* const> names,
                                 std::span<od_tensor* const> tensors) const {
  require_plain();
  std::vector<Tensor> matched = match_some(names, tensors);
  require_complete(matched);
  return matched;
}

void Ports::refuse_sub_byte_inputs(const std::vector<Tensor>& tensors) const {
  for (size_t index = 0; index < ports_.size(); ++index) {
    const NarrowType* narrow = ports_[index].narrow;
    if (!tensors[index] || !is_sub_byte(narrow)) continue;
    throw Error(OD_UNSUPPORTED,
                fmt::format("a plan cannot check that each byte of input '{}' is one {}; run the "
                            "model instead",
                            ports_[index].name, narrow->name()));
  }
}

std::vector<const ModelValue*> Ports::match_values(std::span<const char* const> names,
                                                   std::span<const ModelValue> values) const {
  std::vector<const ModelValue*> matched(ports_.size());
  for (size_t given = 0; given < names.size(); ++given) {
    const size_t index = position_of_input(names, given, matched);
    check_value(ports_[index], values[given]);
    matched[index] = &values[given];
  }
  require_complete(matched);
  return matched;
}

void Ports::require_plain() const {
  for (const Port& port : ports_) {
    if (port.raw.has_default == 0 && !is_plain_tensor(port.raw)) refuse_as_tensor(port);
  }
}

void Ports::refuse_as_tensor(const Port& port) const {
  throw Error(OD_UNSUPPORTED,
              fmt::format("the {} {} is no plain tensor; run the model with od_model_run_values, "
                          "or in C++ with run_values",
                          role_, port.text));
}

void Ports::refuse(const std::string& problem) const {
  // Old exporters list every weight as an input, which would bury those that matter.
  constexpr size_t most_optional = 8;
  std::string required;
  std::string optional;
  size_t optional_count = 0;
  for (const Port& port : ports_) {
    if (port.raw.has_default == 0) {
      required += "\n  " + port.text;
    } else if (++optional_count <= most_optional) {
      optional += "\n  " + port.text + " (optional)";
    }
  }
  if (optional_count > most_optional) {
    optional += fmt::format("\n  and {} more that are optional", optional_count - most_optional);
  }
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("{}; the model takes{}{}{}", problem, ports_.empty() ? " no inputs" : ":",
                          required, optional));
}

}  // namespace opdock::onnx
