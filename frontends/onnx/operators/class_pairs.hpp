// One-against-one classification: from a result for each pair of classes to one for each class.
// The pairs are in the order (0, 1), (0, 2), ..., (1, 2), ...
#pragma once

#include "operators/node_call.hpp"

namespace opdock::onnx {

/// The position of the pair of two different classes.
int64_t pair_of(int64_t one, int64_t other, int64_t classes);

/// i64 [rows]: the first of the classes that win most pairs. `scores` is [rows, pairs], and above 0
/// where a pair's first class wins.
Tensor most_voted(const NodeCall& call, const Tensor& scores, int64_t classes);

/// [rows, classes], from the probabilities [rows, pairs] of each pair's first class.
Tensor coupled_probabilities(const NodeCall& call, const Tensor& pairwise, int64_t classes);

}  // namespace opdock::onnx
