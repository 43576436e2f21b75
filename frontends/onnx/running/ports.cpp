#include "running/ports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "error_context.hpp"
#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {

od_dtype declared_dtype(const Declaration& declaration) {
  if (!declaration.is_tensor) {
    throw Error(OD_UNSUPPORTED, "sequences, maps, optionals and sparse tensors are not supported");
  }
  return declaration.element_type == 0 ? 0 : raw(storage_dtype_of(declaration.element_type));
}

std::string describe(const Declaration& declaration, od_dtype dtype) {
  std::string dtype_name(dtype == 0 ? "any" : name_of(static_cast<DType>(dtype)));
  if (const NarrowType* narrow = narrow_type_of(declaration.element_type))
    dtype_name = fmt::format("{} in {}", narrow->name(), dtype_name);
  std::string extents = declaration.shape ? "" : "...";
  for (const Dimension& dimension : declaration.shape.value_or(std::vector<Dimension>())) {
    if (!extents.empty()) extents += ", ";
    if (dimension.extent != OD_DYNAMIC) {
      extents += std::to_string(dimension.extent);
    } else {
      extents += dimension.name.empty() ? "?" : dimension.name;
    }
  }
  return fmt::format("{}: {}[{}]", declaration.name, dtype_name, extents);
}

bool has_dtype(const Tensor& tensor, const od_model_port& port) {
  return port.dtype == 0 || port.dtype == raw(tensor.dtype());
}

bool has_shape(const Tensor& tensor, const od_model_port& port) {
  const Ints shape = tensor.shape();
  return port.rank < 0 || std::equal(
                              shape.begin(), shape.end(), port.shape, port.shape + port.rank,
                              [](int64_t extent, int64_t wanted) {
                                return wanted == OD_DYNAMIC || extent == wanted;
                              });
}

/// The first byte that stands for no value of a type of under 8 bits. This waits for the device.
std::optional<int> byte_outside(const NarrowType* type, const Tensor& tensor) {
  if (type == nullptr || type->bits == 8 || tensor.is_placeholder()) return {};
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
             const std::function<bool(size_t)>& is_optional)
    : ports_(declarations.size()) {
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
                .has_default = is_optional && is_optional(index) ? 1U : 0U,
                .name = port.name.c_str(),
                .shape = port.shape.data(),
                .text = port.text.c_str(),
                .dimension_names = port.dimension_pointers.data(),
                .code_type = code_type_of(declaration.element_type)};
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

std::vector<Tensor> Ports::match_some(std::span<const char* const> names,
                                      std::span<od_tensor* const> tensors) const {
  std::vector<Tensor> matched(ports_.size());
  for (size_t given = 0; given < names.size(); ++given) {
    const char* name = names[given];
    if (name == nullptr) refuse(fmt::format("the name of input {} is NULL", given));
    const auto entry = indices_.find(name);
    if (entry == indices_.end()) refuse(fmt::format("there is no input named '{}'", name));
    if (tensors[given] == nullptr) refuse(fmt::format("input '{}' was never given a value", name));
    Tensor& tensor = matched[entry->second];
    if (tensor) refuse(fmt::format("input '{}' is given twice", name));
    tensor = Tensor::share(tensors[given]);
    const od_model_port& port = (*this)[entry->second];
    if (!has_dtype(tensor, port) || !has_shape(tensor, port)) {
      refuse(fmt::format("input '{}' has the wrong {}: it is {}{}", name,
                         has_dtype(tensor, port) ? "shape" : "dtype", name_of(tensor.dtype()),
                         to_string(tensor.shape())));
    }
    const NarrowType* narrow = ports_[entry->second].narrow;
    if (const std::optional<int> byte = byte_outside(narrow, tensor)) {
      refuse(fmt::format("input '{}' holds {}, but each byte must be one {}, from {} to {}", name,
                         *byte, narrow->name(), narrow->lowest(), narrow->highest()));
    }
  }
  return matched;
}

std::vector<Tensor> Ports::match(std::span<const char* const> names,
                                 std::span<od_tensor* const> tensors) const {
  std::vector<Tensor> matched = match_some(names, tensors);
  std::string missing;
  for (size_t index = 0; index < ports_.size(); ++index) {
    if (matched[index] || ports_[index].raw.has_default != 0) continue;
    missing += fmt::format("{}'{}'", missing.empty() ? "" : ", ", ports_[index].name);
  }
  if (!missing.empty()) refuse("missing input " + missing);
  return matched;
}

void Ports::require_unchecked(const std::vector<Tensor>& tensors) const {
  for (size_t index = 0; index < ports_.size(); ++index) {
    const NarrowType* narrow = ports_[index].narrow;
    if (!tensors[index] || narrow == nullptr || narrow->bits == 8) continue;
    throw Error(OD_UNSUPPORTED,
                fmt::format("a plan cannot check that each byte of input '{}' is one {}; run the "
                            "model instead",
                            ports_[index].name, narrow->name()));
  }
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
