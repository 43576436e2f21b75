// The field numbers are those of onnx-data.proto.
#include "reading/value_file.hpp"

#include <fmt/core.h>

#include "reading/element_type.hpp"
#include "reading/field_reader.hpp"
#include "reading/tensor_loader.hpp"
#include "running/port_values.hpp"

namespace opdock::onnx {
namespace {

/// A SequenceProto and an OptionalProto number their fields alike.
std::vector<std::string_view> elements_in(std::string_view message, bool are_sequences) {
  enum : uint32_t { tensors = 3, sequences = 5 };
  std::vector<std::string_view> elements;
  for (FieldReader field(message); field.next();) {
    if (field.number() == (are_sequences ? sequences : tensors)) {
      elements.push_back(field.bytes());
      TensorSequence::check_length(elements.size());
    } else if (field.number() >= tensors) {
      throw Error(OD_INVALID_FILE, "it holds another kind of value than the model declares");
    }
  }
  return elements;
}

void check_element_type(StoredTensor stored, const od_model_port& port) {
  const int64_t element_type = element_type_of(stored);
  const bool has_strings = element_type == string_element_type;
  const std::string_view codes = narrow_type_name(element_type);
  if (has_strings == (port.has_strings != 0) && (codes.empty() || codes == port.narrow_type))
    return;
  throw Error(
      OD_INVALID_ARGUMENT,
      fmt::format("it holds {}, which does not suit {}",
                  has_strings ? "strings" : (codes.empty() ? "numbers" : codes), port.text));
}

}  // namespace

Tensor read_tensor_file(const std::filesystem::path& file, Device device) {
  MessageImage image{InputFile(file), MessageType::tensor};
  TensorLoader loader(ExternalData(file, {}), image, device.host());
  const Tensor loaded = loader.load_plain({image.bytes()});
  loader.check_unchanged();
  return loaded.to(device);
}

ModelValue read_value_file(const std::filesystem::path& file, const od_model_port& port,
                           Device device) {
  if (port.kind != OD_MODEL_VALUE_TENSOR && port.kind != OD_MODEL_VALUE_SEQUENCE)
    throw Error(OD_UNSUPPORTED, "maps are not read from protobuf files");
  const bool is_sequence = port.kind == OD_MODEL_VALUE_SEQUENCE;
  const MessageType inner = is_sequence ? MessageType::sequence : MessageType::tensor;
  MessageImage image{InputFile(file), port.is_optional != 0 ? MessageType::optional : inner};
  std::vector<std::string_view> messages = {image.bytes()};
  if (port.is_optional != 0) messages = elements_in(image.bytes(), is_sequence);
  if (messages.empty()) return {};
  if (messages.size() > 1) throw Malformed("an optional has several elements");
  if (is_sequence) messages = elements_in(messages[0], false);

  StringTable strings;
  TensorLoader loader(ExternalData(file, {}), image, device.host(), &strings);
  std::vector<Tensor> tensors;
  tensors.reserve(messages.size());
  for (const std::string_view message : messages) {
    check_element_type({message}, port);
    const Tensor loaded = loader.load_plain({message});
    tensors.push_back(port.has_strings != 0 ? loaded : loaded.to(device));
  }
  loader.check_unchanged();
  const Declaration declared{
      .type = {.kind = static_cast<ValueKind>(port.kind), .has_strings = port.has_strings != 0}};
  return value_for_caller(is_sequence ? NodeValue(TensorSequence(tensors)) : NodeValue(tensors[0]),
                          declared, strings, device.host());
}

}  // namespace opdock::onnx
