#include "model_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "tensors.hpp"

namespace opdock::ort {
namespace {

using Message = protozero::pbf_writer;

// The numbers of the fields, as in onnx.proto.
struct ModelField {
  enum : uint32_t { ir_version = 1, graph = 7, opset_import = 8 };
};
struct GraphField {
  enum : uint32_t { node = 1, initializer = 5, input = 11, output = 12 };
};
struct NodeField {
  enum : uint32_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7 };
};
struct AttributeField {
  enum : uint32_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats, ints, strings, type = 20 };
};
struct AttributeType {
  enum : int32_t { real = 1, integer, string, tensor, graph, reals, integers, strings };
};
struct TensorField {
  enum : uint32_t { dims = 1, data_type = 2, name = 8, raw_data = 9, external = 13, location = 14 };
};

/// protozero's own nested writers drop a message that is empty, such as the shape of a scalar.
template <class Fill>
std::string message_of(const Fill& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  return bytes;
}

void add_text(Message& message, uint32_t field, std::string_view text) {
  message.add_bytes(field, text.data(), text.size());
}

/// The C API numbers its types as TensorProto.DataType does, but for those that it added late.
int32_t data_type_of(ONNXTensorElementDataType element) {
  enum : int32_t { float8e8m0 = 24, uint2 = 25, int2 = 26 };
  constexpr std::array<int32_t, 3> after_float4 = {uint2, int2, float8e8m0};
  if (element <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) return element;
  const size_t index = element - ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (index < after_float4.size()) return after_float4[index];
  throw Error(OD_UNSUPPORTED,
              fmt::format("opdock lacks the element type {}", static_cast<int>(element)));
}

/// A ValueInfoProto.
std::string declaration_of(const std::string& name, const TensorType& type) {
  const std::string tensor_type = message_of([&](Message& tensor) {
    tensor.add_int32(1, data_type_of(type.element));
    if (!type.shape) return;
    tensor.add_message(2, message_of([&](Message& shape) {
                         for (const int64_t extent : *type.shape) {
                           shape.add_message(1, message_of([&](Message& dimension) {
                                               if (extent >= 0) dimension.add_int64(1, extent);
                                             }));
                         }
                       }));
  });
  return message_of([&](Message& info) {
    info.add_string(1, name);
    info.add_message(2, message_of([&](Message& any) { any.add_message(1, tensor_type); }));
  });
}

TensorType required_type(Value value) {
  if (std::optional<TensorType> type = value.type()) return std::move(*type);
  throw Error(OD_UNSUPPORTED, fmt::format("'{}' is not a tensor of numbers", value.name()));
}

TensorType without_shape(Value value) { return {required_type(value).element, {}}; }

void add_layout(Message& tensor, const TensorView& view) {
  for (const int64_t extent : view.shape) tensor.add_int64(TensorField::dims, extent);
  tensor.add_int32(TensorField::data_type, data_type_of(view.element));
}

void add_elements(Message& tensor, const TensorView& view) {
  if (view.bytes.empty()) return;
  tensor.add_bytes(TensorField::raw_data, reinterpret_cast<const char*>(view.bytes.data()),
                   view.bytes.size());
}

void add_file_range(Message& tensor, const FileRange& range) {
  const std::pair<const char*, std::string> entries[] = {{"location", range.file.string()},
                                                         {"offset", std::to_string(range.offset)},
                                                         {"length", std::to_string(range.bytes)}};
  for (const auto& entry : entries) {
    tensor.add_message(TensorField::external, message_of([&](Message& pair) {
                         pair.add_string(1, entry.first);
                         pair.add_string(2, entry.second);
                       }));
  }
  tensor.add_int32(TensorField::location, 1);
}

void add_attribute_value(Message& message, Attribute attribute) {
  const auto set_type = [&](int32_t type) { message.add_int32(AttributeField::type, type); };
  switch (attribute.kind()) {
    case ORT_OP_ATTR_INT:
      message.add_int64(AttributeField::i, attribute.integers().at(0));
      return set_type(AttributeType::integer);
    case ORT_OP_ATTR_INTS:
      for (const int64_t each : attribute.integers()) message.add_int64(AttributeField::ints, each);
      return set_type(AttributeType::integers);
    case ORT_OP_ATTR_FLOAT:
      message.add_float(AttributeField::f, attribute.reals().at(0));
      return set_type(AttributeType::real);
    case ORT_OP_ATTR_FLOATS:
      for (const float each : attribute.reals()) message.add_float(AttributeField::floats, each);
      return set_type(AttributeType::reals);
    case ORT_OP_ATTR_STRING:
      message.add_string(AttributeField::s, attribute.bytes());
      return set_type(AttributeType::string);
    case ORT_OP_ATTR_STRINGS: {
      const std::string texts = attribute.bytes();
      for (size_t start = 0; start < texts.size();) {
        const std::string_view text(texts.c_str() + start);
        add_text(message, AttributeField::strings, text);
        start += text.size() + 1;
      }
      return set_type(AttributeType::strings);
    }
    case ORT_OP_ATTR_TENSOR: {
      const Owned<OrtValue> value = attribute.tensor();
      message.add_message(AttributeField::t, message_of([&](Message& tensor) {
                            const TensorView view(value.get());
                            add_layout(tensor, view);
                            add_elements(tensor, view);
                          }));
      return set_type(AttributeType::tensor);
    }
    default:
      throw Error(OD_UNSUPPORTED, fmt::format("cannot read the attribute '{}'", attribute.name()));
  }
}

/// Only the main graph of a model can be supplied with weights, so the constants of nested graphs
/// move there.
class ModelWriter {
 public:
  /// Without `place`, it writes as model_of_node describes.
  explicit ModelWriter(const PlaceConstant* place) : place_(place) {}

  void add_input(Value value, const TensorType& type) {
    const std::string name = name_of(value);
    if (defined_.insert(name).second)
      main_.add_message(GraphField::input, declaration_of(name, type));
  }
  void add_output(Value value) {
    main_.add_message(GraphField::output, declaration_of(name_of(value), without_shape(value)));
  }
  void add_node(Node node) { main_.add_message(GraphField::node, node_message(node)); }

  std::string model(Graph original) const {
    return message_of([&](Message& model) {
      model.add_int64(ModelField::ir_version, original.ir_version());
      for (const auto& opset : original.opsets()) {
        model.add_message(ModelField::opset_import, message_of([&](Message& entry) {
                            add_text(entry, 1, opset.first);
                            entry.add_int64(2, opset.second);
                          }));
      }
      model.add_message(ModelField::graph, main_bytes_);
    });
  }

 private:
  std::string name_of(Value value) {
    if (!value) return "";
    std::string name(value.name());
    if (value.is_constant()) {
      const auto has_it = [&](const Scope& scope) { return scope.constants.contains(name); };
      const auto owner = std::find_if(scopes_.rbegin(), scopes_.rend(), has_it);
      // Two branches may each have a constant of that name.
      if (owner != scopes_.rend()) name += fmt::format(" (of nested graph {})", owner->number);
    }
    if (place_ != nullptr) return name;
    return fmt::format("${}", numbers_.emplace(name, numbers_.size()).first->second);
  }

  /// Its name. A constant is added to the main graph at its first use.
  std::string use(Value value) {
    std::string name = name_of(value);
    if (value && value.is_constant() && defined_.insert(name).second) add_constant(name, value);
    return name;
  }

  void add_constant(const std::string& name, Value value) {
    const TensorView view(value.elements());
    const bool is_small = !value.is_large_constant();
    if (!is_small && place_ == nullptr) {
      main_.add_message(GraphField::input,
                        declaration_of(name, {view.element, view.shape.to_vector()}));
      return;
    }
    main_.add_message(GraphField::initializer, message_of([&](Message& tensor) {
                        tensor.add_string(TensorField::name, name);
                        add_layout(tensor, view);
                        if (is_small) return add_elements(tensor, view);
                        if (const auto range = (*place_)(name, value))
                          add_file_range(tensor, *range);
                      }));
  }

  std::string node_message(Node node) {
    std::string bytes;
    Message message(bytes);
    for (const Value value : node.inputs()) message.add_string(NodeField::input, use(value));
    for (const Value value : node.outputs()) message.add_string(NodeField::output, name_of(value));
    add_text(message, NodeField::name, place_ != nullptr ? node.name() : anonymous_node);
    add_text(message, NodeField::op_type, node.type());
    add_text(message, NodeField::domain, node.domain());
    const auto nested = node.nested_graphs();
    std::vector<Attribute> attributes = node.attributes();
    std::ranges::sort(attributes, {}, &Attribute::name);
    for (const Attribute attribute : attributes) {
      const auto graph = std::ranges::find_if(
          nested, [&](const auto& entry) { return entry.first == attribute.name(); });
      message.add_message(NodeField::attribute, message_of([&](Message& entry) {
                            add_text(entry, AttributeField::name, attribute.name());
                            if (graph == nested.end()) return add_attribute_value(entry, attribute);
                            entry.add_message(AttributeField::g, nested_message(graph->second));
                            entry.add_int32(AttributeField::type, AttributeType::graph);
                          }));
    }
    return bytes;
  }

  std::string nested_message(Graph graph) {
    Scope scope{++nested_count_, {}};
    for (const Value value : graph.initializers()) {
      if (!value.is_constant()) {
        throw Error(OD_UNSUPPORTED,
                    fmt::format("the input '{}' of its nested graph has a default", value.name()));
      }
      scope.constants.emplace(value.name());
    }
    scopes_.push_back(std::move(scope));
    std::string bytes;
    Message message(bytes);
    for (const Value value : graph.inputs()) {
      if (!value.is_constant())
        message.add_message(GraphField::input, declaration_of(use(value), required_type(value)));
    }
    for (const Node node : graph.nodes()) message.add_message(GraphField::node, node_message(node));
    for (const Value value : graph.outputs())
      message.add_message(GraphField::output, declaration_of(use(value), required_type(value)));
    scopes_.pop_back();
    return bytes;
  }

  /// A nested graph that is being written.
  struct Scope {
    size_t number;
    std::set<std::string> constants;
  };

  const PlaceConstant* place_;
  std::string main_bytes_;
  Message main_{main_bytes_};
  /// The inputs and the initializers of the main graph.
  std::set<std::string> defined_;
  std::vector<Scope> scopes_;
  size_t nested_count_ = 0;
  /// What stands for each name, if names are left out.
  std::map<std::string, size_t> numbers_;
};

}  // namespace

std::string model_of_node(Node node, Graph graph) {
  ModelWriter writer(nullptr);
  for (const Value value : node.operands()) {
    const TensorType type = required_type(value);
    if (!value.is_constant()) writer.add_input(value, type);
  }
  writer.add_node(node);
  for (const Value value : node.outputs()) {
    if (value) writer.add_output(value);
  }
  return writer.model(graph);
}

std::string model_of_partition(Graph graph, Node fused, const PlaceConstant& place) {
  ModelWriter writer(&place);
  // The shapes that a file gives for inner values may be wrong, and ONNX Runtime runs it all the
  // same.
  for (const Value value : fused.inputs()) writer.add_input(value, without_shape(value));
  for (const Node node : graph.nodes()) writer.add_node(node);
  for (const Value value : fused.outputs()) writer.add_output(value);
  return writer.model(graph);
}

}  // namespace opdock::ort
