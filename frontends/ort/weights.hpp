// Brings the large constants of a session's partitions into opdock, so that each is held once.
// ONNX Runtime frees its own copy of those that only opdock's nodes read.
#pragma once

#include <array>
#include <map>
#include <opdock/onnx.hpp>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "graph.hpp"

namespace opdock::ort {

class Weights {
 public:
  /// The paths that `place` gives are relative to this. ONNX Runtime has opened each file by then,
  /// so its rules decide where a model's data may lie.
  static constexpr const char* data_folder = "/";

  explicit Weights(Device host) : host_(host) {}

  /// Comes before the partitions of one graph are placed.
  void find_shared(std::span<const OrtGraph* const> partitions);
  /// A PlaceConstant, which adds to `supplied` what is not read from a file.
  std::optional<FileRange> place(const std::string& name, Value value, Graph partition,
                                 NamedTensors& supplied);

 private:
  Tensor shared_weight(const Tensor& original);

  Device host_;
  /// Of the constants that more than one partition may read.
  std::set<std::string, std::less<>> shared_names_;
  /// By dtype, shape and a hash of the elements, since two nested graphs may use one name.
  std::map<std::tuple<DType, std::vector<int64_t>, std::array<uint64_t, 2>>, Tensor> shared_;
};

}  // namespace opdock::ort
