#include "operators/post_transform.hpp"

#include <numbers>
#include <opdock/opdock.hpp>

#include "operators/choice.hpp"

namespace opdock::onnx {
namespace {

/// With Winitzki's approximation of the inverse error function, which is good to three digits.
/// ONNX Runtime and the standard's reference both use it.
Tensor probit_of(const Tensor& probability) {
  constexpr double a = 0.147;
  const Tensor x = probability * 2 - 1;
  const Tensor logarithm = log((1 - x) * (1 + x));
  const Tensor half = logarithm * 0.5 + 2 / (std::numbers::pi * a);
  const Tensor square = sqrt(half * half - logarithm / a) - half;
  return sign(x) * sqrt(maximum(square, 0) * 2);
}

/// A score of about zero stays zero.
Tensor softmax_of_nonzero(const Tensor& scores) {
  const Tensor powers =
      where(less_equal(abs(scores), 1e-7), 0, exp(scores - max(scores, {1}, true)));
  return powers / sum(powers, {1}, true);
}

}  // namespace

PostTransform post_transform_of(const Attributes& attributes) {
  return choice_of(attributes, "post_transform", PostTransform::none,
                   {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Tensor post_transformed(const Tensor& scores, PostTransform transform) {
  if (transform == PostTransform::probit) return probit_of(scores);
  if (transform == PostTransform::none || scores.shape()[1] == 1) return scores;
  if (transform == PostTransform::logistic) return sigmoid(scores);
  return transform == PostTransform::softmax ? softmax(scores, 1) : softmax_of_nonzero(scores);
}

Tensor both_classes(const Tensor& score, PostTransform transform, bool is_probability) {
  const bool is_logistic = transform == PostTransform::logistic;
  const Tensor both =
      concat(std::vector{is_probability && !is_logistic ? 1 - score : -score, score}, 1);
  return is_logistic || transform == PostTransform::probit ? post_transformed(both, transform)
                                                           : both;
}

}  // namespace opdock::onnx
