// What a model file says, before any of it is checked for sense. The structs are named for the
// messages of onnx.proto, and their views point into the file.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <opdock/cpp/tensor.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "reading/value_type.hpp"

namespace opdock::onnx {

/// A TensorProto. It is decoded only if the model needs it.
struct StoredTensor {
  std::string_view message;
  /// What the caller gives in place of the stored elements. With a `message`, it holds the bytes of
  /// raw_data; without one, it is the tensor itself.
  const Tensor* supplied = nullptr;
};

struct GraphProto;
/// A graph that is nested in a node, such as the body of a Loop.
using GraphAttribute = std::shared_ptr<const GraphProto>;

/// Of graphs and functions within each other. It bounds the stack.
inline constexpr int deepest_nesting = 48;
/// In a file, with its nested graphs and functions. The largest real models have under a tenth of
/// it.
inline constexpr int64_t most_nodes = 1'000'000;

/// Empty for a kind that no supported operator takes. A StoredTensor becomes a Tensor at load.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, StoredTensor, Tensor,
                               GraphAttribute, ValueType>;
using AttributeMap = std::map<std::string, Attribute, std::less<>>;

/// Whether an attribute's strings are data, which is kept byte for byte, rather than names.
bool is_string_data(std::string_view attribute);

struct NodeProto {
  std::string name;
  std::string type;
  /// Empty for the standard's own operators.
  std::string domain;
  /// The version of its domain that the model or the function around it imports; 0 if none.
  int64_t opset = 0;
  /// An empty name stands for an absent input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  AttributeMap attributes;
  /// In a function: the attributes that stand for one of the function's, with that one's name.
  std::map<std::string, std::string> references;
  /// Which of several functions of one name it calls.
  std::string overload;
  /// What its nested graphs read from outside. See pass_captures.
  std::vector<std::string> captures;
  /// For each output, whether anything reads it. Set when the graph is ordered.
  std::vector<bool> is_needed;
  /// For each input, its narrow type or null. Empty if none has one. See Note [Narrow types].
  std::vector<const NarrowType*> narrow_inputs;
  /// For each attribute that is_string_data, its codes. See Note [Strings].
  std::map<std::string, std::vector<int64_t>, std::less<>> string_codes;
  /// Whether the elements that it works on are the codes of strings.
  bool reads_strings = false;

  const NarrowType* narrow_input(size_t index) const {
    return index < narrow_inputs.size() ? narrow_inputs[index] : nullptr;
  }
  bool needs_output(size_t index) const { return index < is_needed.size() && is_needed[index]; }
};

struct Dimension {
  int64_t extent = OD_DYNAMIC;
  std::string name;
};

/// An input or output of a graph.
struct Declaration {
  std::string name{};
  ValueType type{};
  /// What it is, if `type` cannot say that, such as "a sparse tensor"; else empty.
  std::string_view unsupported_type{};
  /// These two are those of the innermost tensors. This is a TensorProto.DataType; 0 if not given.
  int64_t element_type = 0;
  std::optional<std::vector<Dimension>> shape{};
};

/// Throws unless an output that has this dtype is as it was declared, which must be with one.
void require_declared_dtype(const Declaration& output, DType dtype);

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, StoredTensor> initializers;
  bool has_sparse_initializers = false;
};

struct FunctionProto {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  AttributeMap defaults;
  std::vector<NodeProto> nodes;
};

/// By domain, name and overload.
using Functions = std::map<std::array<std::string, 3>, FunctionProto>;

struct ModelProto {
  GraphProto graph;
  Functions functions;
};

/// Reads a whole model file. If it is something else, the error says what.
ModelProto read_model_file(std::string_view file);

/// Lets `change` work on a copy of each of the node's graphs, which then replaces it.
void for_each_nested_graph(NodeProto& node, const std::function<void(GraphProto&)>& change);

}  // namespace opdock::onnx
