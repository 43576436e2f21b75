// Note [RBF as a product]
// The exponent -gamma |x - s|^2 is 2 gamma x.s - gamma |x|^2 - gamma |s|^2, which is one GEMM for
// all rows x and support vectors s. Its terms cancel where x is near s, and leave an error of a few
// epsilons of gamma |s|^2. So both are measured from the mean of the support vectors, and a model
// whose gamma |s|^2 is still large is computed in f64.
#include "operators/svm_kernel.hpp"

#include <algorithm>
#include <cmath>

#include "operators/choice.hpp"
#include "operators/classical.hpp"

namespace opdock::onnx {

SvmKernel::SvmKernel(const Attributes& attributes, int64_t count, Device host)
    : kind_(choice_of(attributes, "kernel_type", Kind::linear,
                      {"LINEAR", "POLY", "RBF", "SIGMOID"})) {
  if (const std::vector<float> parameters = attributes.reals("kernel_params");
      !parameters.empty()) {
    require_length("kernel_params", parameters.size(), 3);
    gamma_ = parameters[0];
    coef0_ = parameters[1];
    degree_ = parameters[2];
  }
  const std::vector<float> vectors = attributes.reals("support_vectors");
  features_ = row_length("support_vectors", vectors.size(), count);
  if (kind_ == Kind::rbf) {
    prepare_rbf(vectors, count, host);
  } else {
    vectors_ = stored_array(vectors, {count, features_}, host);
  }
}

void SvmKernel::prepare_rbf(const std::vector<float>& vectors, int64_t count, Device host) {
  const Tensor exact = cast(tensor(vectors, {count, features_}, host), DType::f64);
  centre_ = cast(mean(exact, {0}), DType::f32);
  const Tensor centred = exact - centre_;
  const Tensor offsets = sum(centred * centred, {1}) * -gamma_;
  // With this, kernel values in f32 are within about 1e-5.
  constexpr double most_cancellation = 32;
  const DType dtype = is_known_within(offsets, most_cancellation) ? DType::f32 : DType::f64;
  // A last column multiplies |x|^2.
  const Tensor last = full({count, 1}, -gamma_, DType::f64, host);
  vectors_ =
      as_weight_if_large(as_dtype(concat(std::vector{centred * (2 * gamma_), last}, 1), dtype));
  offsets_ = as_dtype(offsets, dtype);
}

Tensor SvmKernel::rbf(const Tensor& x) const {
  // An infinite feature must give a kernel of 0, and not the NaN of terms that cancel.
  constexpr double farthest = 1e30;
  const Tensor centred =
      minimum(maximum(as_dtype(x, vectors_.dtype()) - centre_, -farthest), farthest);
  const Tensor extended = concat(std::vector{centred, sum(centred * centred, {1}, true)}, 1);
  return as_dtype(exp(gemm(extended, transpose(vectors_), offsets_)), DType::f32);
}

Tensor SvmKernel::operator()(const NodeCall& call) const {
  const Tensor x = rows_of_width(call, features_);
  if (kind_ == Kind::rbf) return rbf(x);
  const Tensor products = matmul(x, transpose(vectors_));
  if (kind_ == Kind::linear) return products;
  const Tensor shifted = products * gamma_ + coef0_;
  return kind_ == Kind::poly ? pow(shifted, degree_) : tanh(shifted);
}

}  // namespace opdock::onnx
