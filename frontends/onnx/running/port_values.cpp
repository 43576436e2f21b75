#include "running/port_values.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {

/// `change` works on the elements, in row-major order.
template <class Change>
void renumber(Tensor& numbers, Device host, const Change& change) {
  std::vector<int64_t> elements = numbers.values<int64_t>();
  change(elements);
  numbers = tensor(elements, numbers.shape(), host);
}

void require_different(std::vector<int64_t> keys) {
  std::ranges::sort(keys);
  if (std::ranges::adjacent_find(keys) != keys.end())
    throw Error(OD_INVALID_ARGUMENT, "the map has one key twice");
}

}  // namespace

NodeValue value_for_nodes(const ModelValue& input, StringTable& strings, Device host) {
  if (input.kind == OD_MODEL_VALUE_NONE) return NodeValue(EmptyOptional());
  if (input.kind == OD_MODEL_VALUE_TENSOR && !input.has_strings) return input.tensors[0];
  std::vector<int64_t> codes;
  codes.reserve(input.strings.size());
  for (const std::string& text : input.strings) codes.push_back(strings.code_of(text));
  const auto encode = [&](std::vector<int64_t>& positions) {
    for (int64_t& position : positions) {
      if (position < 0 || position >= std::ssize(codes)) {
        throw Error(OD_OUT_OF_RANGE,
                    fmt::format("it names string {}, but has {} strings", position, codes.size()));
      }
      position = codes[position];
    }
  };
  std::vector<Tensor> tensors = input.tensors;
  for (size_t i = 0; input.has_strings && i < tensors.size(); ++i)
    renumber(tensors[i], host, encode);
  if (input.kind == OD_MODEL_VALUE_TENSOR) return tensors[0];
  if (input.kind == OD_MODEL_VALUE_SEQUENCE) return NodeValue(TensorSequence(tensors));
  Map map{input.keys, tensors[0].to(host), &strings};
  if (input.has_string_keys) encode(map.keys);
  require_different(map.keys);
  return NodeValue(std::move(map));
}

ModelValue value_for_caller(const NodeValue& output, const Declaration& declared,
                            const StringTable& strings, Device host) {
  ModelValue value;
  if (output.is_empty_optional()) return value;
  const ValueType& type = declared.type;
  value.kind = static_cast<od_model_value_kind>(type.kind);
  value.has_strings = type.has_strings;
  value.has_string_keys = type.has_string_keys;
  if (type.kind == ValueKind::sequence) {
    value.tensors = output.as<TensorSequence>().items();
  } else if (type.kind == ValueKind::map) {
    value.tensors = {output.as<Map>().values};
    value.keys = output.as<Map>().keys;
  } else {
    value.tensors = {output.tensor()};
    if (type.keys) value.keys = *type.keys;
  }
  if (declared.element_type != 0 && !value.tensors.empty()) {
    // The tracer has checked this for all but the tensors of a container.
    require_declared_dtype(declared, value.tensors[0].dtype());
  }
  std::unordered_map<int64_t, int64_t> positions;
  const auto decode = [&](std::vector<int64_t>& codes) {
    for (int64_t& code : codes) {
      const auto [entry, is_new] = positions.try_emplace(code, std::ssize(value.strings));
      if (is_new) value.strings.push_back(strings.text_of(code));
      code = entry->second;
    }
  };
  if (type.has_string_keys) decode(value.keys);
  for (size_t i = 0; type.has_strings && i < value.tensors.size(); ++i)
    renumber(value.tensors[i], host, decode);
  return value;
}

}  // namespace opdock::onnx
