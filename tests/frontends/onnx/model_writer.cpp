// The field numbers are those of onnx.proto.
#include "model_writer.hpp"

#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <random>

using protozero::pbf_writer;

namespace {

void describe_node(pbf_writer& entry, const std::string& type,
                   const std::vector<std::string>& inputs, const std::string& output) {
  for (const std::string& name : inputs) entry.add_string(1, name);
  entry.add_string(2, output);
  entry.add_string(4, type);
}

}  // namespace

ModelWriter& ModelWriter::input(const std::string& name, ElementType type, opdock::Ints shape) {
  pbf_writer graph(graph_);
  pbf_writer declaration(graph, 11);
  declaration.add_string(1, name);
  pbf_writer any_type(declaration, 2);
  pbf_writer tensor_type(any_type, 1);
  tensor_type.add_int32(1, type);
  pbf_writer dimensions(tensor_type, 2);
  for (const int64_t extent : shape) pbf_writer(dimensions, 1).add_int64(1, extent);
  return *this;
}

ModelWriter& ModelWriter::weight(const std::string& name, opdock::Ints shape,
                                 const std::vector<float>& values) {
  const std::string raw(reinterpret_cast<const char*>(values.data()),
                        values.size() * sizeof(float));
  if (first_weight_.empty()) first_weight_ = raw;
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, 5);
  tensor.add_packed_int64(1, shape.begin(), shape.end());
  tensor.add_int32(2, f32);
  tensor.add_string(8, name);
  tensor.add_bytes(9, raw);
  return *this;
}

ModelWriter& ModelWriter::external_weight(const std::string& name, opdock::Ints shape,
                                          const std::filesystem::path& file) {
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, 5);
  tensor.add_packed_int64(1, shape.begin(), shape.end());
  tensor.add_int32(2, f32);
  tensor.add_string(8, name);
  tensor.add_int32(14, 1);
  pbf_writer entry(tensor, 13);
  const std::u8string location = file.u8string();
  entry.add_string(1, "location");
  entry.add_string(2, std::string(location.begin(), location.end()));
  return *this;
}

ModelWriter& ModelWriter::node(const std::string& type, const std::vector<std::string>& inputs,
                               const std::string& output, const std::string& attribute,
                               opdock::Ints values) {
  pbf_writer graph(graph_);
  pbf_writer entry(graph, 1);
  describe_node(entry, type, inputs, output);
  if (!attribute.empty()) {
    pbf_writer list(entry, 5);
    list.add_string(1, attribute);
    list.add_packed_int64(8, values.begin(), values.end());
    list.add_int32(20, 7);
  }
  return *this;
}

ModelWriter& ModelWriter::node(const std::string& type, const std::vector<std::string>& inputs,
                               const std::string& output, const std::string& attribute,
                               const char* text) {
  pbf_writer graph(graph_);
  pbf_writer entry(graph, 1);
  describe_node(entry, type, inputs, output);
  pbf_writer named(entry, 5);
  named.add_string(1, attribute);
  named.add_string(4, text);
  named.add_int32(20, 3);
  return *this;
}

ModelWriter& ModelWriter::node_along(const std::string& type,
                                     const std::vector<std::string>& inputs,
                                     const std::string& output, int64_t axis) {
  pbf_writer graph(graph_);
  pbf_writer entry(graph, 1);
  describe_node(entry, type, inputs, output);
  pbf_writer integer(entry, 5);
  integer.add_string(1, "axis");
  integer.add_int64(3, axis);
  integer.add_int32(20, 2);
  return *this;
}

ModelWriter& ModelWriter::further_output(const std::string& name) {
  outputs_.push_back(name);
  return *this;
}

std::string ModelWriter::bytes(size_t misalignment) const {
  std::string graph = graph_;
  {
    pbf_writer fields(graph);
    for (const std::string& name : outputs_) pbf_writer(fields, 12).add_string(1, name);
  }
  for (std::string producer;; producer += ' ') {
    std::string file;
    pbf_writer model(file);
    model.add_int64(1, 10);
    model.add_string(2, producer);
    model.add_message(7, graph);
    pbf_writer(model, 8).add_int64(2, 21);
    if (first_weight_.empty() || file.find(first_weight_) % 4 == misalignment) return file;
  }
}

ScratchFile::ScratchFile(const std::string& content) : path_(u8"scratch é") {
  path_ += std::to_string(std::random_device()()) + ".onnx";
  std::ofstream(path_, std::ios::binary) << content;
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}
