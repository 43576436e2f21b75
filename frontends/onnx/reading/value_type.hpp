// What a value of a graph is, where its dtype does not tell. See Note [Value types].
#pragma once

#include <opdock/onnx.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace opdock::onnx {

struct NarrowType;

enum class ValueKind : uint8_t {
  tensor = OD_MODEL_VALUE_TENSOR,
  /// Of tensors.
  sequence = OD_MODEL_VALUE_SEQUENCE,
  map = OD_MODEL_VALUE_MAP,
  /// A sequence of maps that all have the same keys, as ZipMap gives it. It is held as a matrix
  /// with a row for each map.
  map_rows = OD_MODEL_VALUE_MAP_ROWS,
};

struct ValueType {
  ValueKind kind = ValueKind::tensor;
  /// It may be an empty optional. An optional that has an element is held as that element.
  bool is_optional = false;
  /// Whether its elements, and a map's keys, are the codes of strings. See Note [Strings].
  bool has_strings = false;
  bool has_string_keys = false;
  /// See Note [Narrow types].
  const NarrowType* narrow = nullptr;
  /// For `map_rows`: the key of each column.
  std::shared_ptr<const std::vector<int64_t>> keys{};
};

}  // namespace opdock::onnx
