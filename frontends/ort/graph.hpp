// Views of ONNX Runtime's graphs. They are valid only during the call that brought the graph.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api.hpp"

namespace opdock::ort {

struct TensorType {
  ONNXTensorElementDataType element;
  /// Absent if the rank is unknown. An unknown extent is negative.
  std::optional<std::vector<int64_t>> shape;
};

struct FileRange {
  std::filesystem::path file;
  uint64_t offset;
  uint64_t bytes;
};

/// False for an input or an output that a node leaves out.
struct Value {
  const OrtValueInfo* raw;

  explicit operator bool() const { return raw != nullptr; }
  std::string_view name() const;
  /// Absent unless it is a dense tensor of numbers.
  std::optional<TensorType> type() const;
  /// Whether it is an initializer that no run can replace.
  bool is_constant() const;
  /// A small one may be a shape, axes or bounds, which a translation has to read.
  bool is_large_constant() const;
  bool is_from_outer_scope() const;
  /// Of a constant.
  const OrtValue* elements() const;
  /// Of a constant that is external data. The file is relative to the model's folder.
  std::optional<FileRange> external_data() const;
};

struct Attribute {
  const OrtOpAttr* raw;

  explicit operator bool() const { return raw != nullptr; }
  std::string_view name() const;
  OrtOpAttrType kind() const;
  /// Of one number or a list of them, and of any string. Each string of a list ends with a zero.
  std::string bytes() const;
  std::vector<int64_t> integers() const;
  std::vector<float> reals() const;
  Owned<OrtValue> tensor() const;
};

struct Graph;

struct Node {
  const OrtNode* raw;

  std::string_view name() const;
  std::string_view type() const;
  std::string_view domain() const;
  /// Its name, or else that of its first output.
  std::string_view label() const;
  int since_version() const;
  /// Whether some provider has taken it.
  bool is_assigned() const;
  std::vector<Value> inputs() const;
  /// Its inputs that are present, and then what its nested graphs capture.
  std::vector<Value> operands() const;
  std::vector<Value> outputs() const;
  std::vector<Attribute> attributes() const;
  /// False if it has none of that name.
  Attribute attribute(std::string_view wanted) const;
  /// By the names of their attributes.
  std::vector<std::pair<std::string_view, Graph>> nested_graphs() const;
};

struct Graph {
  const OrtGraph* raw;

  /// In an order in which they can run.
  std::vector<Node> nodes() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  std::vector<Value> initializers() const;
  /// The If, Loop or Scan that holds it, if any.
  std::optional<Node> parent() const;
  int64_t ir_version() const;
  /// The version that the model imports of each domain.
  std::vector<std::pair<std::string_view, int64_t>> opsets() const;
  std::filesystem::path model_folder() const;
};

}  // namespace opdock::ort
