// What classical models do last to their scores, which are [rows, columns].
#pragma once

#include "operators/node_call.hpp"

namespace opdock::onnx {

/// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

/// From the word in the attribute `post_transform`.
PostTransform post_transform_of(const Attributes& attributes);

/// As in ONNX Runtime, a single column takes no transform but the probit.
Tensor post_transformed(const Tensor& scores, PostTransform transform);

/// Both columns of a binary classifier that has only the score of its second class. That of the
/// first is its complement to 1 if `is_probability`, and else its negative. As in ONNX Runtime,
/// the logistic function always takes the negative, and the softmaxes are not applied.
Tensor both_classes(const Tensor& score, PostTransform transform, bool is_probability);

}  // namespace opdock::onnx
