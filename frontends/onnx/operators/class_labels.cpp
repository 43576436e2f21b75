#include "operators/class_labels.hpp"

#include "operators/conversion.hpp"

namespace opdock::onnx {

bool has_string_labels(const Attributes& attributes) {
  return !attributes.string_codes("classlabels_strings").empty();
}

std::vector<int64_t> class_label_codes(const Attributes& attributes) {
  std::vector<int64_t> integers = attributes.integers("classlabels_int64s");
  if (integers.empty()) integers = attributes.integers("classlabels_ints");
  if (integers.empty() != has_string_labels(attributes))
    reject("its class labels must be given, either as strings or as integers");
  return integers.empty() ? attributes.string_codes("classlabels_strings").to_vector() : integers;
}

Tensor class_labels(const NodeCall& call, const Tensor& indices) {
  return take(tensor(class_label_codes(call), call.host()), as_dtype(indices, DType::i64));
}

}  // namespace opdock::onnx
