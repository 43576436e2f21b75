// The kernel function of a support vector machine: how alike a row is to each support vector.
#pragma once

#include "operators/node_call.hpp"

namespace opdock::onnx {

class SvmKernel {
 public:
  /// From `kernel_type`, `kernel_params` and the `count` rows of `support_vectors`.
  SvmKernel(const Attributes& attributes, int64_t count, Device host);

  /// f32 [rows, count], for the node's input.
  Tensor operator()(const NodeCall& call) const;

 private:
  enum class Kind : uint8_t { linear, poly, rbf, sigmoid };

  void prepare_rbf(const std::vector<float>& vectors, int64_t count, Device host);
  Tensor rbf(const Tensor& x) const;

  Kind kind_;
  int64_t features_;
  double gamma_ = 0;
  double coef0_ = 0;
  double degree_ = 0;
  /// [count, features]; for `rbf`, see Note [RBF as a product].
  Tensor vectors_;
  Tensor centre_;
  Tensor offsets_;
};

}  // namespace opdock::onnx
