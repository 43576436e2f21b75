// An open model: its ports, its program, and the plans made from that so far.
#pragma once

#include <opdock/onnx.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plan_cache.hpp"
#include "ports.hpp"
#include "program.hpp"

struct od_model {
 public:
  static std::unique_ptr<od_model> open(const std::string& path, opdock::PlanOptions options);
  od_model(const opdock::onnx::Graph& graph, opdock::onnx::TensorLoader& loader,
           const opdock::PlanOptions& options);

  const od_model_info& info() const { return info_; }

  /// The tensors in the graph's order, as the functions below take them.
  std::vector<opdock::Tensor> match(std::span<const char* const> names,
                                    std::span<od_tensor* const> tensors) const {
    return inputs_.match(names, tensors);
  }
  opdock::Plan prepare(const std::vector<opdock::Tensor>& inputs);
  void run(const std::vector<opdock::Tensor>& inputs, std::span<od_tensor*> outputs);

 private:
  std::string key_of(const std::vector<opdock::Tensor>& inputs) const;
  opdock::Plan make_plan(const std::vector<opdock::Tensor>& inputs) const;

  opdock::PlanOptions options_;
  // Before the ports, so that unsupported operators are named ahead of the types that they bring.
  opdock::onnx::Program program_;
  opdock::onnx::Ports inputs_;
  opdock::onnx::Ports outputs_;
  od_model_info info_;
  opdock::onnx::PlanCache plans_;
};
