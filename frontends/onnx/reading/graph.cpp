// The field numbers are those of onnx.proto.
#include "reading/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "reading/element_type.hpp"
#include "reading/field_reader.hpp"

namespace opdock::onnx {
namespace {

std::string read_domain(const FieldReader& field) {
  return field.bytes() == "ai.onnx" ? "" : field.text();
}

/// The version of each domain that is imported.
using Opsets = std::map<std::string, int64_t>;

/// Where a node stands.
struct Scope {
  const Opsets* opsets;
  int64_t* nodes_in_file;
  int depth = 0;
};

void read_graph_fields(std::string_view message, Scope scope, GraphProto& graph);
void read_type(std::string_view message, Declaration& declaration, int depth = 0);

GraphAttribute read_nested_graph(std::string_view message, Scope scope) {
  if (++scope.depth > deepest_nesting)
    throw Error(OD_UNSUPPORTED, fmt::format("its graphs nest over {} deep", deepest_nesting));
  auto graph = std::make_shared<GraphProto>();
  read_graph_fields(message, scope, *graph);
  return graph;
}

void read_attribute(std::string_view message, Scope scope, NodeProto& node) {
  enum : uint32_t {
    name = 1,
    f = 2,
    i = 3,
    s = 4,
    t = 5,
    g = 6,
    floats = 7,
    ints = 8,
    strings = 9,
    tp = 14,
    type = 20,
    ref_attr_name = 21
  };
  std::string key;
  int64_t kind = 0;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  StoredTensor stored;
  Declaration declared;
  std::string_view graph;
  std::string reference;
  FixedList listed_reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case name: key = field.text(); break;
      case type: kind = field.integer(); break;
      case f: real = field.real(); break;
      case i: integer = field.integer(); break;
      case s: text = field.bytes(); break;
      case tp: read_type(field.bytes(), declared); break;
      case t: stored = {field.bytes()}; break;
      case g: graph = field.bytes(); break;
      case ref_attr_name: reference = field.text(); break;
      case floats: field.append_fixed(listed_reals, sizeof(float)); break;
      case ints: field.append_integers(integers); break;
      case strings: texts.push_back(field.bytes()); break;
      default: break;
    }
  }
  if (!reference.empty()) {
    node.references[key] = reference;
    return;
  }
  const std::string_view packed_reals = listed_reals.bytes();
  std::vector<float> reals(packed_reals.size() / sizeof(float));
  if (!reals.empty()) std::memcpy(reals.data(), packed_reals.data(), packed_reals.size());

  // The kind decides, since a writer may leave out a value that is zero or empty.
  enum : int64_t {
    of_float = 1,
    of_int,
    of_string,
    of_tensor,
    of_graph,
    of_floats,
    of_ints,
    of_strings,
    of_type = 13
  };
  const auto as_string = [&](std::string_view bytes) {
    return is_string_data(key) ? std::string(bytes) : printable_text(bytes);
  };
  Attribute& attribute = node.attributes[key];
  switch (kind) {
    case of_float: attribute = real; break;
    case of_int: attribute = integer; break;
    case of_string: attribute = as_string(text); break;
    case of_tensor: attribute = stored; break;
    case of_graph: attribute = read_nested_graph(graph, scope); break;
    case of_floats: attribute = std::move(reals); break;
    case of_ints: attribute = std::move(integers); break;
    case of_strings:
      std::ranges::transform(
          texts, std::back_inserter(attribute.emplace<std::vector<std::string>>()), as_string);
      break;
    case of_type: attribute = declared.type; break;
    default: break;
  }
}

NodeProto read_node(std::string_view message, Scope scope) {
  enum : uint32_t {
    input = 1,
    output = 2,
    name = 3,
    op_type = 4,
    attribute = 5,
    domain = 7,
    overload = 8
  };
  if (++*scope.nodes_in_file > most_nodes) {
    throw Error(OD_UNSUPPORTED,
                fmt::format("it has over {} nodes; export repeated parts as a Loop", most_nodes));
  }
  NodeProto node;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case input: node.inputs.push_back(field.text()); break;
      case output: node.outputs.push_back(field.text()); break;
      case name: node.name = field.text(); break;
      case op_type: node.type = field.text(); break;
      case attribute: read_attribute(field.bytes(), scope, node); break;
      case overload: node.overload = field.text(); break;
      case domain: node.domain = read_domain(field); break;
      default: break;
    }
  }
  if (const auto opset = scope.opsets->find(node.domain); opset != scope.opsets->end())
    node.opset = opset->second;
  return node;
}

std::vector<Dimension> read_shape(std::string_view message) {
  enum : uint32_t { dim = 1, dim_value = 1, dim_param = 2 };
  std::vector<Dimension> shape;
  for (FieldReader field(message); field.next();) {
    if (field.number() != dim) continue;
    Dimension& dimension = shape.emplace_back();
    for (FieldReader part(field.bytes()); part.next();) {
      if (part.number() == dim_value && part.integer() >= 0) dimension.extent = part.integer();
      if (part.number() == dim_param) dimension.name = part.text();
    }
  }
  return shape;
}

/// A TypeProto. `depth` counts those around it.
void read_type(std::string_view message, Declaration& declaration, int depth) {
  enum : uint32_t { tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9 };
  enum : uint32_t { elem_type = 1, shape = 2, key_type = 1, value_type = 2 };
  ValueType& type = declaration.type;
  for (FieldReader field(message); field.next();) {
    const uint32_t form = field.number();
    if (form == sparse_tensor) declaration.unsupported_type = "a sparse tensor";
    if (form == optional && depth == 0) {
      type.is_optional = true;
    } else if (form == sequence && type.kind == ValueKind::tensor) {
      type.kind = ValueKind::sequence;
    } else if (form == map && type.kind <= ValueKind::sequence) {
      type.kind = type.kind == ValueKind::sequence ? ValueKind::map_rows : ValueKind::map;
    } else if (form != tensor) {
      if (form == optional || form == sequence || form == map)
        declaration.unsupported_type = "this nesting of sequences, maps and optionals";
      continue;
    }
    for (FieldReader part(field.bytes()); part.next();) {
      if (form == tensor) {
        if (part.number() == elem_type) declaration.element_type = part.integer();
        if (part.number() == shape) declaration.shape = read_shape(part.bytes());
      } else if (form == map && part.number() == key_type) {
        type.has_string_keys = part.integer() == string_element_type;
      } else if (part.number() == (form == map ? value_type : elem_type)) {
        read_type(part.bytes(), declaration, depth + 1);
      }
    }
  }
  type.has_strings = declaration.element_type == string_element_type;
  type.narrow = narrow_type_of(declaration.element_type);
}

Declaration read_declaration(std::string_view message) {
  enum : uint32_t { name = 1, type = 2 };
  Declaration declaration;
  for (FieldReader field(message); field.next();) {
    if (field.number() == name) declaration.name = field.text();
    if (field.number() == type) read_type(field.bytes(), declaration);
  }
  return declaration;
}

void read_initializer(std::string_view message, GraphProto& graph) {
  enum : uint32_t { name = 8 };
  std::string key;
  for (FieldReader field(message); field.next();) {
    if (field.number() == name) key = field.text();
  }
  if (!graph.initializers.emplace(key, StoredTensor{message}).second) {
    throw Error(OD_INVALID_FILE, fmt::format("two initializers are named '{}'", key));
  }
}

void read_graph_fields(std::string_view message, Scope scope, GraphProto& graph) {
  enum : uint32_t { node = 1, initializer = 5, input = 11, output = 12, sparse_initializer = 15 };
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case node: graph.nodes.push_back(read_node(field.bytes(), scope)); break;
      case initializer: read_initializer(field.bytes(), graph); break;
      case input: graph.inputs.push_back(read_declaration(field.bytes())); break;
      case output: graph.outputs.push_back(read_declaration(field.bytes())); break;
      case sparse_initializer: graph.has_sparse_initializers = true; break;
      default: break;
    }
  }
}

/// Adds the imports of a model or a function.
void read_opsets(std::string_view message, uint32_t opset_import, Opsets& opsets) {
  enum : uint32_t { domain = 1, version = 2 };
  for (FieldReader entry(message); entry.next();) {
    if (entry.number() != opset_import) continue;
    std::string name;
    int64_t opset = 0;
    for (FieldReader field(entry.bytes()); field.next();) {
      if (field.number() == domain) name = read_domain(field);
      if (field.number() == version) opset = field.integer();
    }
    opsets[name] = opset;
  }
}

void read_function(std::string_view message, Scope scope, Functions& functions) {
  enum : uint32_t {
    name = 1,
    input = 4,
    output = 5,
    node = 7,
    opset_import = 9,
    domain = 10,
    attribute_proto = 11,
    overload = 13
  };
  // Some exporters leave the standard's domain out of a function's imports.
  Opsets opsets;
  if (const auto standard = scope.opsets->find(""); standard != scope.opsets->end())
    opsets.insert(*standard);
  read_opsets(message, opset_import, opsets);
  scope.opsets = &opsets;
  FunctionProto function;
  NodeProto head;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case name: head.type = field.text(); break;
      case domain: head.domain = read_domain(field); break;
      case overload: head.overload = field.text(); break;
      case attribute_proto: read_attribute(field.bytes(), scope, head); break;
      case input: function.inputs.push_back(field.text()); break;
      case output: function.outputs.push_back(field.text()); break;
      case node: function.nodes.push_back(read_node(field.bytes(), scope)); break;
      default: break;
    }
  }
  function.defaults = std::move(head.attributes);
  if (!functions.try_emplace({head.domain, head.type, head.overload}, std::move(function)).second)
    throw Error(OD_INVALID_FILE, fmt::format("two functions are named '{}'", head.type));
}

ModelProto read_model(std::string_view message) {
  enum : uint32_t { graph = 7, opset_import = 8, function = 25 };
  int64_t node_count = 0;
  Opsets opsets;
  read_opsets(message, opset_import, opsets);
  const Scope scope{&opsets, &node_count};
  ModelProto file;
  bool has_graph = false;
  bool has_opset = false;
  for (FieldReader field(message); field.next();) {
    has_graph |= field.number() == graph;
    has_opset |= field.number() == opset_import;
    if (field.number() == graph) read_graph_fields(field.bytes(), scope, file.graph);
    if (field.number() == function) read_function(field.bytes(), scope, file.functions);
  }
  if (!has_graph) throw Malformed("it has no graph");
  if (!has_opset) throw Malformed("it names no opset");
  return file;
}

/// What a file is that could not be read as a model; empty if it does start like one.
std::string_view identify(std::string_view file) {
  if (file.empty()) return "is empty; fetch or export it again";
  // A FlatBuffer names its kind after its first four bytes.
  if (file.size() >= 8 && file.substr(4, 4) == "ORTM") {
    return "is in ONNX Runtime's own format (.ort); use the .onnx file that it was converted from, "
           "or export the model to ONNX again";
  }
  if (file.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer, not the model itself; run `git lfs pull` in its repository";
  }
  const size_t after_space = file.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (after_space != std::string_view::npos && file[after_space] == '<') {
    return "is a web page, not a model; download the file itself, not the page that shows it";
  }
  if (file.starts_with("PK\x03\x04")) {
    return "is a zip archive, such as a PyTorch checkpoint; unpack it or export it to ONNX";
  }
  constexpr char ir_version_key = 0x08;
  return file[0] == ir_version_key ? "" : "is not an ONNX model";
}

}  // namespace

bool is_string_data(std::string_view attribute) {
  constexpr std::string_view names[] = {"cats_strings",   "classes_strings", "classlabels_strings",
                                        "default_string", "keys_strings",    "string_vocabulary",
                                        "value_string",   "value_strings",   "values_strings"};
  return std::ranges::find(names, attribute) != std::end(names);
}

void require_declared_dtype(const Declaration& output, DType dtype) {
  const DType wanted = storage_dtype_of(output.element_type);
  if (dtype == wanted) return;
  throw Error(OD_INVALID_FILE,
              fmt::format("the model declares the output '{}' as {}, but computes {}", output.name,
                          name_of(wanted), name_of(dtype)));
}

void for_each_nested_graph(NodeProto& node, const std::function<void(GraphProto&)>& change) {
  for (auto& [name, attribute] : node.attributes) {
    const auto* graph = std::get_if<GraphAttribute>(&attribute);
    if (graph == nullptr) continue;
    auto copy = std::make_shared<GraphProto>(**graph);
    change(*copy);
    attribute = GraphAttribute(std::move(copy));
  }
}

ModelProto read_model_file(std::string_view file) {
  try {
    return read_model(file);
  } catch (const Malformed&) {
    const std::string_view what = identify(file);
    if (what.empty()) throw;
    throw Error(OD_INVALID_FILE, std::string(what));
  }
}

}  // namespace opdock::onnx
