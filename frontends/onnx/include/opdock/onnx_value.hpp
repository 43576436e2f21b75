// See od_model_value in onnx.h.
#pragma once

#include <opdock/onnx.h>

#include <map>
#include <numeric>
#include <opdock/cpp/factories.hpp>
#include <string>
#include <vector>

namespace opdock {

/// Whether Model::run serves the port. Model::run_values serves any.
inline bool is_plain_tensor(const od_model_port& port) {
  return port.kind == OD_MODEL_VALUE_TENSOR && port.is_optional == 0 && port.has_strings == 0;
}

/// An input or output of any kind. A default-made one is an empty optional.
struct ModelValue {
  ModelValue() = default;
  ModelValue(Tensor tensor) : kind(OD_MODEL_VALUE_TENSOR), tensors{std::move(tensor)} {}

  static ModelValue of_sequence(std::vector<Tensor> items) {
    ModelValue value;
    value.kind = OD_MODEL_VALUE_SEQUENCE;
    value.tensors = std::move(items);
    return value;
  }
  /// A tensor of strings, from its elements in row-major order.
  static ModelValue of_strings(std::vector<std::string> elements, Ints shape, Device device = {}) {
    std::vector<int64_t> positions(elements.size());
    std::iota(positions.begin(), positions.end(), 0);
    ModelValue value(opdock::tensor(positions, shape, device.host()));
    value.strings = std::move(elements);
    value.has_strings = true;
    return value;
  }
  /// The keys are int64_t or std::string. So may the values be, or any other Element.
  template <class Key, class T>
  static ModelValue of_map(const std::map<Key, T>& entries, Device device = {}) {
    ModelValue value;
    value.kind = OD_MODEL_VALUE_MAP;
    value.has_string_keys = std::is_same_v<Key, std::string>;
    value.has_strings = std::is_same_v<T, std::string>;
    std::vector<std::conditional_t<std::is_same_v<T, std::string>, int64_t, T>> elements;
    elements.reserve(entries.size());
    for (const auto& [key, element] : entries) {
      value.keys.push_back(value.stored(key));
      elements.push_back(value.stored(element));
    }
    value.tensors = {opdock::tensor(elements, device.host())};
    return value;
  }

  /// The only one. For maps, it has their values.
  const Tensor& tensor() const {
    if (kind == OD_MODEL_VALUE_SEQUENCE || tensors.size() != 1)
      throw Error(OD_INVALID_ARGUMENT, "the value is a sequence or an empty optional");
    return tensors[0];
  }
  /// The elements of one of its tensors of strings, in row-major order.
  std::vector<std::string> string_elements(size_t item = 0) const {
    if (!has_strings || item >= tensors.size())
      throw Error(OD_INVALID_ARGUMENT, "the value has no such tensor of strings");
    std::vector<std::string> elements;
    for (const int64_t position : tensors[item].values<int64_t>())
      elements.push_back(strings.at(static_cast<size_t>(position)));
    return elements;
  }

  od_model_value_kind kind = OD_MODEL_VALUE_NONE;
  bool has_strings = false;
  bool has_string_keys = false;
  std::vector<Tensor> tensors;
  std::vector<int64_t> keys;
  std::vector<std::string> strings;

 private:
  int64_t stored(const std::string& text) {
    strings.push_back(text);
    return std::ssize(strings) - 1;
  }
  template <Element T>
  T stored(T number) {
    return number;
  }
};

using NamedValues = std::map<std::string, ModelValue>;

namespace detail {

/// The C form of a value, which must outlive it.
class RawModelValue : public od_model_value {
 public:
  explicit RawModelValue(const ModelValue& value)
      : od_model_value{}, handles_(handles_of(value.tensors)) {
    texts_.reserve(value.strings.size());
    for (const std::string& text : value.strings) texts_.push_back({text.c_str(), text.size()});
    struct_size = sizeof(od_model_value);
    kind = value.kind;
    has_strings = value.has_strings ? 1 : 0;
    has_string_keys = value.has_string_keys ? 1 : 0;
    tensor_count = handles_.size();
    tensors = handles_.data();
    key_count = value.keys.size();
    keys = value.keys.data();
    string_count = texts_.size();
    strings = texts_.data();
  }
  RawModelValue(RawModelValue&&) noexcept = default;

 private:
  std::vector<od_tensor*> handles_;
  std::vector<od_model_string> texts_;
};

inline ModelValue copy_of(const od_model_value& raw) {
  ModelValue value;
  value.kind = raw.kind;
  value.has_strings = raw.has_strings != 0;
  value.has_string_keys = raw.has_string_keys != 0;
  value.tensors.reserve(raw.tensor_count);
  for (od_tensor* tensor : std::span(raw.tensors, raw.tensor_count))
    value.tensors.push_back(Tensor::share(tensor));
  value.keys.assign(raw.keys, raw.keys + raw.key_count);
  value.strings.reserve(raw.string_count);
  for (const od_model_string& text : std::span(raw.strings, raw.string_count))
    value.strings.emplace_back(text.bytes, text.bytes + text.byte_count);
  return value;
}

/// Takes over a value that the library has made.
inline ModelValue take_value(const od_model_value* raw) {
  return copy_of(*Owned<const od_model_value, od_model_value_destroy>(raw));
}

}  // namespace detail
}  // namespace opdock
