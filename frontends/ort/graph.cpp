#include "graph.hpp"

#include <algorithm>
#include <cstring>

namespace opdock::ort {
namespace {

/// One of the API's lists, which has a function to count it and one to fill it.
template <class View, class Owner, class Count, class Fill>
std::vector<View> views_of(const Owner* owner, Count count, Fill fill) {
  std::vector<decltype(View::raw)> handles(get<size_t>(count, owner));
  if (!handles.empty()) check(fill(owner, handles.data(), handles.size()));
  std::vector<View> views(handles.size());
  std::ranges::transform(handles, views.begin(), [](auto handle) { return View{handle}; });
  return views;
}

template <class T>
std::vector<T> numbers_in(const std::string& bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  if (!numbers.empty()) std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(T));
  return numbers;
}

}  // namespace

std::string_view Value::name() const {
  return raw != nullptr ? get<const char*>(api().GetValueInfoName, raw) : "";
}

std::optional<TensorType> Value::type() const {
  const OrtTypeInfo* info = nullptr;
  // It fails for a value whose type is unknown.
  api().ReleaseStatus(api().GetValueInfoTypeInfo(raw, &info));
  if (info == nullptr || get<ONNXType>(api().GetOnnxTypeFromTypeInfo, info) != ONNX_TYPE_TENSOR)
    return {};
  const auto* tensor = get<const OrtTensorTypeAndShapeInfo*>(api().CastTypeInfoToTensorInfo, info);
  TensorType type{get<ONNXTensorElementDataType>(api().GetTensorElementType, tensor), {}};
  if (type.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED ||
      type.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return {};
  if (api().TensorTypeAndShape_HasShape(tensor)) {
    std::vector<int64_t>& shape = type.shape.emplace(get<size_t>(api().GetDimensionsCount, tensor));
    if (!shape.empty()) check(api().GetDimensions(tensor, shape.data(), shape.size()));
  }
  return type;
}

bool Value::is_constant() const { return get<bool>(api().ValueInfo_IsConstantInitializer, raw); }

bool Value::is_large_constant() const {
  constexpr size_t most_small_bytes = 128;
  // Strings have no size in bytes.
  return is_constant() && type() &&
         get<size_t>(api().GetTensorSizeInBytes, elements()) > most_small_bytes;
}

bool Value::is_from_outer_scope() const { return get<bool>(api().ValueInfo_IsFromOuterScope, raw); }

const OrtValue* Value::elements() const {
  return get<const OrtValue*>(api().ValueInfo_GetInitializerValue, raw);
}

std::optional<FileRange> Value::external_data() const {
  const Owned<OrtExternalInitializerInfo> info(
      get<OrtExternalInitializerInfo*>(api().ValueInfo_GetExternalInitializerInfo, raw),
      api().ReleaseExternalInitializerInfo);
  if (!info) return {};
  return FileRange{api().ExternalInitializerInfo_GetFilePath(info.get()),
                   static_cast<uint64_t>(api().ExternalInitializerInfo_GetFileOffset(info.get())),
                   api().ExternalInitializerInfo_GetByteSize(info.get())};
}

std::string_view Attribute::name() const { return get<const char*>(api().OpAttr_GetName, raw); }

OrtOpAttrType Attribute::kind() const { return get<OrtOpAttrType>(api().OpAttr_GetType, raw); }

std::string Attribute::bytes() const {
  size_t size = 0;
  // Without room it fails, and tells the size.
  api().ReleaseStatus(api().ReadOpAttr(raw, kind(), nullptr, 0, &size));
  std::string result(size, '\0');
  if (size != 0) check(api().ReadOpAttr(raw, kind(), result.data(), size, &size));
  return result;
}

std::vector<int64_t> Attribute::integers() const { return numbers_in<int64_t>(bytes()); }

std::vector<float> Attribute::reals() const { return numbers_in<float>(bytes()); }

Owned<OrtValue> Attribute::tensor() const {
  return {get<OrtValue*>(api().OpAttr_GetTensorAttributeAsOrtValue, raw), api().ReleaseValue};
}

std::string_view Node::name() const { return get<const char*>(api().Node_GetName, raw); }

std::string_view Node::type() const { return get<const char*>(api().Node_GetOperatorType, raw); }

std::string_view Node::domain() const { return get<const char*>(api().Node_GetDomain, raw); }

std::string_view Node::label() const {
  return !name().empty() || outputs().empty() ? name() : outputs()[0].name();
}

int Node::since_version() const { return get<int>(api().Node_GetSinceVersion, raw); }

bool Node::is_assigned() const {
  const auto* provider = get<const char*>(api().Node_GetEpName, raw);
  return provider != nullptr && *provider != '\0';
}

std::vector<Value> Node::inputs() const {
  return views_of<Value>(raw, api().Node_GetNumInputs, api().Node_GetInputs);
}

std::vector<Value> Node::operands() const {
  std::vector<Value> all = inputs();
  std::erase_if(all, [](Value value) { return !value; });
  const std::vector<Value> captures =
      views_of<Value>(raw, api().Node_GetNumImplicitInputs, api().Node_GetImplicitInputs);
  all.insert(all.end(), captures.begin(), captures.end());
  return all;
}

std::vector<Value> Node::outputs() const {
  return views_of<Value>(raw, api().Node_GetNumOutputs, api().Node_GetOutputs);
}

std::vector<Attribute> Node::attributes() const {
  return views_of<Attribute>(raw, api().Node_GetNumAttributes, api().Node_GetAttributes);
}

Attribute Node::attribute(std::string_view wanted) const {
  const std::vector<Attribute> all = attributes();
  const auto found = std::ranges::find(all, wanted, &Attribute::name);
  return found != all.end() ? *found : Attribute{};
}

std::vector<std::pair<std::string_view, Graph>> Node::nested_graphs() const {
  const auto count = get<size_t>(api().Node_GetNumSubgraphs, raw);
  std::vector<const OrtGraph*> graphs(count);
  std::vector<const char*> names(count);
  if (count != 0) check(api().Node_GetSubgraphs(raw, graphs.data(), count, names.data()));
  std::vector<std::pair<std::string_view, Graph>> nested(count);
  for (size_t i = 0; i < count; ++i) nested[i] = {names[i], Graph{graphs[i]}};
  return nested;
}

std::vector<Node> Graph::nodes() const {
  return views_of<Node>(raw, api().Graph_GetNumNodes, api().Graph_GetNodes);
}

std::vector<Value> Graph::inputs() const {
  return views_of<Value>(raw, api().Graph_GetNumInputs, api().Graph_GetInputs);
}

std::vector<Value> Graph::outputs() const {
  return views_of<Value>(raw, api().Graph_GetNumOutputs, api().Graph_GetOutputs);
}

std::vector<Value> Graph::initializers() const {
  return views_of<Value>(raw, api().Graph_GetNumInitializers, api().Graph_GetInitializers);
}

std::optional<Node> Graph::parent() const {
  const auto* node = get<const OrtNode*>(api().Graph_GetParentNode, raw);
  return node != nullptr ? std::optional(Node{node}) : std::nullopt;
}

int64_t Graph::ir_version() const { return get<int64_t>(api().Graph_GetOnnxIRVersion, raw); }

std::vector<std::pair<std::string_view, int64_t>> Graph::opsets() const {
  const auto count = get<size_t>(api().Graph_GetNumOperatorSets, raw);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  check(api().Graph_GetOperatorSets(raw, domains.data(), versions.data(), count));
  std::vector<std::pair<std::string_view, int64_t>> all(count);
  for (size_t i = 0; i < count; ++i) all[i] = {domains[i], versions[i]};
  return all;
}

std::filesystem::path Graph::model_folder() const {
  return std::filesystem::path(get<const ORTCHAR_T*>(api().Graph_GetModelPath, raw)).parent_path();
}

}  // namespace opdock::ort
