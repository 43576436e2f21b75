// What a model file says about itself, besides its graph.
#pragma once

#include <opdock/onnx.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opdock::onnx {

/// The C struct points into it, so it stays where it was made.
class Metadata {
 public:
  /// `model` is a ModelProto.
  explicit Metadata(std::string_view model);
  Metadata(const Metadata&) = delete;
  Metadata& operator=(const Metadata&) = delete;

  const od_model_metadata& raw() const { return raw_; }
  /// That shows only once the tensors are loaded.
  void set_has_external_data(bool has) { raw_.has_external_data = has ? 1 : 0; }

 private:
  /// The text fields of a message, by their numbers.
  using Texts = std::map<uint32_t, std::string>;

  Texts of_model_;
  Texts of_graph_;
  std::map<std::string, std::string> custom_;
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
  od_model_metadata raw_{};
};

}  // namespace opdock::onnx
