#include "inputs/value_file.hpp"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <opdock/onnx.hpp>

#include "files/file.hpp"
#include "inputs/tensor_file.hpp"

namespace opdock::tools {
namespace {

using nlohmann::json;

[[noreturn]] void refuse_file(const Path& path, const std::string& problem) {
  throw Error(OD_INVALID_FILE, fmt::format("{}: {}", path.string(), problem));
}

ModelValue as_value(StringArray array, Device device) {
  const int64_t count = std::ssize(array.elements);
  ModelValue value = ModelValue::of_strings(std::move(array.elements), {count}, device);
  value.tensors[0] = value.tensor().view(array.shape, array.strides);
  return value;
}

ModelValue read_sequence(const Path& path, const od_model_port& port, Device device) {
  if (!is_npz(path) || port.has_strings != 0) {
    refuse_file(path, fmt::format("the input {} takes a SequenceProto in a .pb file or, for "
                                  "numbers, what numpy.savez(file, *arrays) writes",
                                  port.text));
  }
  NpzFile archive(path);
  const std::vector<std::string> names = archive.names();
  std::vector<Tensor> items;
  while (items.size() < names.size()) {
    const std::string name = fmt::format("arr_{}", items.size());
    if (!std::ranges::binary_search(names, name))
      refuse_file(path, fmt::format("it has no '{}'; use numpy.savez(file, *arrays)", name));
    items.push_back(archive.read(name, device));
  }
  return ModelValue::of_sequence(std::move(items));
}

template <class T>
ModelValue map_of(const json& object, const Path& path, const od_model_port& port, Device device) {
  const auto by_text = object.get<std::map<std::string, T>>();
  if (port.has_string_keys != 0) return ModelValue::of_map(by_text, device);
  std::map<int64_t, T> by_number;
  for (const auto& [text, element] : by_text) {
    int64_t key = 0;
    std::from_chars(text.data(), text.data() + text.size(), key);
    if (std::to_string(key) != text)
      refuse_file(path, fmt::format("the key {} is no integer", json(text).dump()));
    by_number.emplace(key, element);
  }
  return ModelValue::of_map(by_number, device);
}

ModelValue read_map(const Path& path, const od_model_port& port, Device device) {
  const std::string wanted = fmt::format("the input {} takes a JSON object of {}", port.text,
                                         port.has_strings != 0 ? "strings" : "numbers");
  json object;
  try {
    object = json::parse(read_file(path));
  } catch (const json::exception& error) {
    refuse_file(path, fmt::format("{}, but this is no JSON: {}", wanted, error.what()));
  }
  if (!object.is_object()) refuse_file(path, wanted);
  for (const auto& [key, element] : object.items()) {
    if (port.has_strings != 0 ? !element.is_string() : !element.is_number())
      refuse_file(path, fmt::format("{}, but {} is of the type {}", wanted, json(key).dump(),
                                    element.type_name()));
  }
  if (port.has_strings != 0) return map_of<std::string>(object, path, port, device);
  const auto is_i64 = [](const json& element) {
    return element.is_number_integer() && (element.get<int64_t>() < 0) == (element < 0.0);
  };
  return std::all_of(object.begin(), object.end(), is_i64)
             ? map_of<int64_t>(object, path, port, device)
             : map_of<double>(object, path, port, device);
}

}  // namespace

ModelValue read_archived_value(NpzFile& archive, const std::string& name, const od_model_port& port,
                               Device device) {
  if (port.has_strings != 0) return as_value(archive.read_strings(name), device);
  return archive.read(name, device);
}

ModelValue read_value_file(const Path& path, const od_model_port& port, Device device) {
  if (port.kind == OD_MODEL_VALUE_MAP) return read_map(path, port, device);
  if (path.extension() == ".pb" && !is_plain_tensor(port))
    return read_onnx_value(path, port, device);
  if (port.kind == OD_MODEL_VALUE_SEQUENCE) return read_sequence(path, port, device);
  if (port.has_strings == 0) return read_tensor_file(path, port.name, device, port.narrow_type);
  if (!is_npz(path)) return as_value(read_npy_strings(path), device);
  NpzFile archive(path);
  return read_archived_value(archive, array_for(archive, path, port.name), port, device);
}

}  // namespace opdock::tools
