// The labels of a classifier of ai.onnx.ml, which are integers or strings.
#pragma once

#include "operators/node_call.hpp"

namespace opdock::onnx {

inline constexpr std::string_view classical_domain = "ai.onnx.ml";

bool has_string_labels(const Attributes& attributes);
/// The integers in `classlabels_int64s` or `classlabels_ints`, or the codes of the strings in
/// `classlabels_strings`. Throws unless exactly one of those has any.
std::vector<int64_t> class_label_codes(const Attributes& attributes);
inline int64_t class_count(const Attributes& attributes) {
  return std::ssize(class_label_codes(attributes));
}
/// The node's labels for these indices of classes, as i64 of their shape.
Tensor class_labels(const NodeCall& call, const Tensor& indices);

}  // namespace opdock::onnx
