// Writes small ONNX files for the tests of the API.
#pragma once

#include <filesystem>
#include <opdock/shape.hpp>
#include <string>
#include <vector>

/// Builds a model of opset 21 whose first output is "y".
class ModelWriter {
 public:
  enum ElementType : int32_t { f32 = 1, i64 = 7, string = 8, int4 = 22 };

  /// A negative extent is free.
  ModelWriter& input(const std::string& name, ElementType type, opdock::Ints shape);
  ModelWriter& weight(const std::string& name, opdock::Ints shape,
                      const std::vector<float>& values);
  /// Its floats are in a file beside the model, from the start.
  ModelWriter& external_weight(const std::string& name, opdock::Ints shape,
                               const std::filesystem::path& file);
  ModelWriter& node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output, const std::string& attribute = "",
                    opdock::Ints values = {});
  /// With an attribute that is a string.
  ModelWriter& node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output, const std::string& attribute, const char* text);
  ModelWriter& node_along(const std::string& type, const std::vector<std::string>& inputs,
                          const std::string& output, int64_t axis);
  ModelWriter& further_output(const std::string& name);

  /// With the elements of the first weight at a multiple of 4, plus `misalignment`.
  std::string bytes(size_t misalignment = 0) const;

 private:
  std::string graph_;
  std::string first_weight_;
  std::vector<std::string> outputs_ = {"y"};
};

/// A file in the working directory that is removed with this object.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& content);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};
