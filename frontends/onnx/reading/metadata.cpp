// The field numbers are those of onnx.proto.
#include "reading/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <opdock/shape.hpp>

#include "reading/field_reader.hpp"

namespace opdock::onnx {
namespace {

/// An entry takes a few bytes in a file, and over a hundred in memory.
constexpr int64_t most_custom_entries = 1'000'000;

void read_texts(std::string_view message, List<uint32_t> numbers,
                std::map<uint32_t, std::string>& texts) {
  for (FieldReader field(message); field.next();) {
    if (std::ranges::count(numbers, field.number()) != 0) texts[field.number()] = field.text();
  }
}

}  // namespace

Metadata::Metadata(std::string_view model) {
  enum : uint32_t {
    ir_version = 1,
    producer_name = 2,
    producer_version = 3,
    domain = 4,
    model_version = 5,
    doc_string = 6,
    graph = 7,
    metadata_props = 14
  };
  enum : uint32_t { graph_name = 2, graph_doc_string = 10 };
  enum : uint32_t { key = 1, value = 2 };

  read_texts(model, {producer_name, producer_version, domain, doc_string}, of_model_);
  int64_t entry_count = 0;
  for (FieldReader field(model); field.next();) {
    if (field.number() == ir_version) {
      raw_.ir_version = field.integer();
    } else if (field.number() == model_version) {
      raw_.has_version = 1;
      raw_.version = field.integer();
    } else if (field.number() == graph) {
      read_texts(field.bytes(), {graph_name, graph_doc_string}, of_graph_);
    } else if (field.number() == metadata_props) {
      if (++entry_count > most_custom_entries) {
        throw Error(OD_UNSUPPORTED,
                    fmt::format("its metadata has over {} entries; join them into fewer",
                                most_custom_entries));
      }
      Texts entry;
      read_texts(field.bytes(), {key, value}, entry);
      custom_[entry[key]] = std::move(entry[value]);
    }
  }
  for (const auto& [name, text] : custom_) {
    keys_.push_back(name.c_str());
    values_.push_back(text.c_str());
  }
  raw_.struct_size = sizeof(od_model_metadata);
  raw_.producer_name = of_model_[producer_name].c_str();
  raw_.producer_version = of_model_[producer_version].c_str();
  raw_.domain = of_model_[domain].c_str();
  raw_.description = of_model_[doc_string].c_str();
  raw_.graph_name = of_graph_[graph_name].c_str();
  raw_.graph_description = of_graph_[graph_doc_string].c_str();
  raw_.custom_count = static_cast<uint32_t>(custom_.size());
  raw_.custom_keys = keys_.data();
  raw_.custom_values = values_.data();
}

}  // namespace opdock::onnx
