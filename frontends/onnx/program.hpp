// A model's steps, ready to be translated for any inputs.
#pragma once

#include <opdock/cpp/plan.hpp>
#include <vector>

#include "dataflow.hpp"
#include "file/tensor_loader.hpp"
#include "operators/table.hpp"

namespace opdock::onnx {

/// Immutable, so threads may share one.
class Program {
 public:
  /// Loads the weights, and runs on `host` the steps that they alone decide.
  Program(const Graph& graph, TensorLoader& loader, Device host);

  /// Whether the elements of an input reach an argument that must be known, such as a shape.
  bool decides_shapes(size_t input) const { return decides_shapes_[input]; }

  /// Gives the outputs. `inputs` are placeholders or constants, in the graph's order; an absent
  /// one has its default.
  std::vector<Tensor> record(Recorder& recorder, const std::vector<Tensor>& inputs) const;

 private:
  void load_tensors(TensorLoader& loader);
  void fold(size_t input_count);
  void find_shape_deciders();
  void translate(size_t index, std::vector<Tensor>& values) const;

  Device host_;
  Dataflow flow_;
  std::vector<const Translation*> translations_;
  /// By value: those that hold while no default is replaced, if a plan may read them.
  std::vector<Tensor> constants_;
  std::vector<bool> decides_shapes_;
};

}  // namespace opdock::onnx
