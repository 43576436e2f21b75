#include "operators/node_call.hpp"

#include <fmt/core.h>

#include <opdock/cpp/factories.hpp>
#include <utility>

#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {

template <class T>
T attribute_of(const Attributes& attributes, std::string_view name, std::string_view kind,
               std::optional<T> otherwise) {
  const Attribute* attribute = attributes.find(name);
  if (attribute == nullptr) {
    if (otherwise) return *std::move(otherwise);
    throw Error(OD_INVALID_FILE, fmt::format("the attribute '{}' is missing", name));
  }
  if (const T* value = std::get_if<T>(attribute)) return *value;
  throw Error(OD_INVALID_FILE, fmt::format("the attribute '{}' must be {}", name, kind));
}

}  // namespace

const Attribute* Attributes::find(std::string_view name) const {
  if (!has_any_) return nullptr;
  const auto entry = node_.attributes.find(name);
  return entry != node_.attributes.end() ? &entry->second : nullptr;
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return attribute_of(*this, name, "an integer", otherwise);
}

bool Attributes::flag(std::string_view name, bool otherwise) const {
  return integer(name, otherwise ? 1 : 0) != 0;
}

float Attributes::real(std::string_view name, std::optional<float> otherwise) const {
  return attribute_of(*this, name, "a float", otherwise);
}

std::string Attributes::text(std::string_view name, std::string_view otherwise) const {
  return attribute_of<std::string>(*this, name, "a string", std::string(otherwise));
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  return attribute_of(*this, name, "a list of integers", std::optional(std::vector<int64_t>()));
}

std::vector<float> Attributes::reals(std::string_view name) const {
  return attribute_of(*this, name, "a list of floats", std::optional(std::vector<float>()));
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
  return attribute_of(*this, name, "a list of strings", std::optional(std::vector<std::string>()));
}

Ints Attributes::string_codes(std::string_view name) const {
  if (!has(name)) return {};
  const auto entry = node_.string_codes.find(name);
  if (entry != node_.string_codes.end()) return entry->second;
  throw Error(OD_INVALID_FILE, fmt::format("the attribute '{}' must hold strings", name));
}

DType Attributes::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && !has(name) ? *otherwise : dtype_of_element_type(integer(name));
}

Tensor Attributes::tensor(std::string_view name) const {
  return attribute_of<Tensor>(*this, name, "a tensor", std::nullopt);
}

const GraphProto& Attributes::graph(std::string_view name) const {
  return *attribute_of<GraphAttribute>(*this, name, "a graph", std::nullopt);
}

const std::vector<Tensor>& NodeCall::inputs() const {
  tensors_.reserve(inputs_.size());
  while (tensors_.size() < inputs_.size()) tensors_.push_back(input(tensors_.size()));
  return tensors_;
}

std::vector<int64_t> NodeCall::known_integers(size_t index) const {
  const HostInts* integers = value(index).integers();
  if (integers != nullptr && integers->dtype != DType::boolean)
    return integers->values().to_vector();
  const Tensor& list = input(index);
  if (!list) return {};
  // A broadcast constant can claim any length at no cost in the file.
  constexpr int64_t longest = 1 << 20;
  if (list.rank() <= 1 && list.element_count() <= longest) {
    if (list.dtype() == DType::i64) return list.values<int64_t>();
    if (list.dtype() == DType::i32) {
      const std::vector<int32_t> narrow = list.values<int32_t>();
      return {narrow.begin(), narrow.end()};
    }
  }
  reject(fmt::format("input '{}' must be a short list of i64 or i32, but is {}{}",
                     node().inputs[index], name_of(list.dtype()), to_string(list.shape())));
}

Tensor NodeCall::constant(Ints values, Ints shape) const {
  return from_bytes(std::as_bytes(std::span<const int64_t>(values)), shape, DType::i64, host_);
}

Tensor NodeCall::scalar(double value, DType dtype) const {
  if (is_float(dtype)) return full({}, value, dtype, host_);
  return full({}, static_cast<int64_t>(value), dtype, host_);
}

size_t axis_index(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    reject(fmt::format("axis {} is out of range for rank {}", axis, rank));
  }
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

std::vector<size_t> axis_indices(Ints axes, int64_t rank) {
  std::vector<size_t> indices;
  std::vector<bool> is_named(static_cast<size_t>(rank));
  for (const int64_t axis : axes) {
    const size_t index = indices.emplace_back(axis_index(axis, rank));
    if (is_named[index]) reject(fmt::format("{} names axis {} twice", to_string(axes), index));
    is_named[index] = true;
  }
  return indices;
}

std::vector<int64_t> axes_between(int64_t first, int64_t stop) {
  std::vector<int64_t> axes;
  for (int64_t axis = first; axis < stop; ++axis) axes.push_back(axis);
  return axes;
}

void reject(const std::string& message) { throw Error(OD_INVALID_ARGUMENT, message); }

void unsupported(const std::string& what) {
  throw Error(OD_UNSUPPORTED, what + " is not supported");
}

}  // namespace opdock::onnx
