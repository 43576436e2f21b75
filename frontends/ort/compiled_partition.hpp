// A partition as a model of opdock's, which ONNX Runtime runs as one node.
#pragma once

#include <opdock/onnx.hpp>
#include <optional>
#include <string>
#include <vector>

#include "graph.hpp"
#include "weights.hpp"

namespace opdock::ort {

/// Any number of threads may run one at once.
class CompiledPartition {
 public:
  CompiledPartition(Graph graph, Node fused, const PlanOptions& options, Weights& weights);

  /// The device has finished when this returns.
  void run(OrtKernelContext* context) const;

 private:
  Tensor output_for(OrtKernelContext* context, size_t index, const Tensor& like) const;

  /// The first member of a group, which is where results are.
  Device device_;
  Device host_;
  /// In the order of the fused node's inputs.
  std::vector<std::string> input_names_;
  /// Absent if nothing reads any result.
  std::optional<Model> model_;
};

}  // namespace opdock::ort
