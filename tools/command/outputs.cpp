#include "command/outputs.hpp"

#include <fmt/format.h>

#include <iostream>

#include "command/report.hpp"
#include "files/file.hpp"
#include "files/json_text.hpp"
#include "files/npy.hpp"

namespace opdock::tools {
namespace {

constexpr size_t most_printed = 10;

std::string_view kind_name(const ModelValue& value) {
  constexpr std::string_view names[] = {"tensor", "sequence", "map", "map_rows", "none"};
  return names[value.kind];
}

Json keys_of(const ModelValue& value) {
  Json keys = Json::array();
  for (const int64_t key : value.keys)
    keys.push_back(value.has_string_keys ? Json(value.strings[key]) : Json(key));
  return keys;
}

/// The first elements of a list, on a line.
void print_first(const Json& list) {
  Json first = Json::array();
  for (size_t i = 0; i < std::min(list.size(), most_printed); ++i) first.push_back(list[i]);
  std::string text = to_line(first);
  if (list.size() > most_printed) text.insert(text.size() - 2, ",...");
  std::cout << text;
}

void print_value(const std::string& name, const ModelValue& value) {
  std::cout << name << ":";
  if (value.kind == OD_MODEL_VALUE_NONE) std::cout << " none";
  if (value.kind == OD_MODEL_VALUE_SEQUENCE) std::cout << " a sequence of " << value.tensors.size();
  if (value.kind == OD_MODEL_VALUE_MAP || value.kind == OD_MODEL_VALUE_MAP_ROWS) {
    std::cout << (value.kind == OD_MODEL_VALUE_MAP ? " a map" : " a map in each row")
              << ", with keys ";
    print_first(keys_of(value));
  } else {
    std::cout << '\n';
  }
  for (size_t i = 0; i < std::min(value.tensors.size(), most_printed); ++i) {
    if (value.has_strings) {
      std::cout << "string" << to_string(value.tensors[i].shape()) << '\n';
      print_first(value.string_elements(i));
    } else {
      std::cout << value.tensors[i] << '\n';
    }
  }
  if (value.tensors.size() > most_printed) std::cout << "...\n";
}

/// Adds one of the value's tensors to the files, and gives its fields for the listing.
Json store_tensor(const ModelValue& value, size_t item, const Path& folder, const std::string& file,
                  FileSet& files) {
  const Tensor& tensor = value.tensors[item];
  files.add(folder / file, value.has_strings ? to_npy(value.string_elements(item), tensor.shape())
                                             : to_npy(tensor));
  return {{"file", file},
          {"dtype", value.has_strings ? "string" : name_of(tensor.dtype())},
          {"shape", tensor.shape().to_vector()}};
}

}  // namespace

void report_outputs(const std::vector<std::string>& names, const std::vector<ModelValue>& values,
                    const std::string& folder) {
  if (folder.empty()) {
    for (size_t i = 0; i < values.size(); ++i) print_value(names[i], values[i]);
    return;
  }
  const Path path(folder);
  make_folder(path);
  FileSet files;
  Json outputs = Json::array();
  for (size_t i = 0; i < values.size(); ++i) {
    const ModelValue& value = values[i];
    Json entry = {{"name", names[i]}};
    if (value.kind != OD_MODEL_VALUE_TENSOR) entry["kind"] = kind_name(value);
    if (value.kind == OD_MODEL_VALUE_MAP || value.kind == OD_MODEL_VALUE_MAP_ROWS)
      entry["keys"] = keys_of(value);
    if (value.kind == OD_MODEL_VALUE_SEQUENCE) {
      Json& items = entry["items"] = Json::array();
      for (size_t item = 0; item < value.tensors.size(); ++item)
        items.push_back(store_tensor(value, item, path, fmt::format("{}.{}.npy", i, item), files));
    } else if (value.kind != OD_MODEL_VALUE_NONE) {
      entry.update(store_tensor(value, 0, path, fmt::format("{}.npy", i), files));
    }
    outputs.push_back(std::move(entry));
  }
  files.add(path / "outputs.json", to_text({{"version", report_version}, {"outputs", outputs}}));
  files.commit();
}

}  // namespace opdock::tools
