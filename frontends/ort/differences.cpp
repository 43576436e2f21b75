#include "differences.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "tensors.hpp"

namespace opdock::ort {
namespace {

std::string text_of(Node node, std::string_view name, const char* otherwise) {
  const Attribute attribute = node.attribute(name);
  return attribute ? attribute.bytes() : otherwise;
}

std::vector<int64_t> integers_of(Node node, std::string_view name) {
  const Attribute attribute = node.attribute(name);
  return attribute ? attribute.integers() : std::vector<int64_t>();
}

/// The most by which a stride exceeds the kernel, if the padding is SAME_UPPER or SAME_LOWER.
int64_t gap_with_same_padding(Node node) {
  if (!text_of(node, "auto_pad", "").starts_with("SAME")) return 0;
  const std::vector<int64_t> strides = integers_of(node, "strides");
  std::vector<int64_t> kernel = integers_of(node, "kernel_shape");
  const std::vector<Value> inputs = node.inputs();
  const size_t weight = node.type() == "QLinearConv" ? 3 : 1;
  if (kernel.empty() && weight < inputs.size() && inputs[weight]) {
    const std::optional<TensorType> type = inputs[weight].type();
    if (type && type->shape && type->shape->size() > 2)
      kernel.assign(type->shape->begin() + 2, type->shape->end());
  }
  kernel.resize(strides.size());
  int64_t gap = 0;
  for (size_t i = 0; i < strides.size(); ++i)
    gap = std::max(gap, strides[i] - std::max<int64_t>(kernel[i], 1));
  return gap;
}

bool blends_integers(Node node) {
  const std::optional<TensorType> type = node.inputs().at(0).type();
  const std::optional<DType> dtype = type ? dtype_of_element(type->element) : std::nullopt;
  return dtype && is_integer(*dtype) && text_of(node, "mode", "nearest") != "nearest";
}

/// ONNX Runtime has rules of its own for these, unless the weights are all for class 0.
bool is_unusual_binary_classifier(Node node) {
  if (integers_of(node, "classlabels_int64s").size() +
          integers_of(node, "classlabels_ints").size() !=
      2)
    return false;
  if (node.type() == "SVMClassifier") return !node.attribute("support_vectors");
  return std::ranges::count(integers_of(node, "class_ids"), 1) != 0;
}

template <class T>
bool has_odd_keys(const std::vector<T>& keys) {
  return std::ranges::any_of(keys, [](T key) { return std::isnan(key); }) ||
         std::set(keys.begin(), keys.end()).size() != keys.size();
}

bool encodes_odd_keys(Node node) {
  const Attribute reals = node.attribute("keys_floats");
  return has_odd_keys(integers_of(node, "keys_int64s")) || (reals && has_odd_keys(reals.reals())) ||
         node.attribute("keys_tensor");
}

struct Difference {
  bool (*applies)(Node);
  std::string_view what;
};

constexpr Difference differences[] = {
    {[](Node node) { return node.attribute("seed") && node.type() != "Dropout"; },
     "its seed would give other numbers"},
    {[](Node node) {
       return gap_with_same_padding(node) > (node.type() == "ConvTranspose" ? 0 : 1);
     },
     "SAME padding would differ, since its stride is longer than its kernel"},
    {[](Node node) {
       return integers_of(node, "ceil_mode") == std::vector<int64_t>{1} &&
              text_of(node, "auto_pad", "NOTSET") != "NOTSET";
     },
     "ceil_mode beside auto_pad would give another size"},
    {[](Node node) {
       return (node.type() == "Resize" || node.type() == "Upsample") && blends_integers(node);
     },
     "blended integers would be rounded otherwise"},
    {[](Node node) { return node.type() == "OneHot" && node.since_version() < 11; },
     "a negative index would not count from the end, in this opset"},
    {[](Node node) {
       return node.type() == "TreeEnsemble" &&
              std::ranges::any_of(integers_of(node, "post_transform"), [](int64_t transform) {
                return transform == 1 || transform == 2;
              });
     },
     "its post_transform would be another function"},
    {is_unusual_binary_classifier, "its two classes would be decided otherwise"},
    {encodes_odd_keys, "a key that is repeated or NaN would be looked up otherwise"},
};

}  // namespace

std::optional<std::string_view> difference_in(Node node) {
  for (const Difference& difference : differences) {
    if (difference.applies(node)) return difference.what;
  }
  return {};
}

}  // namespace opdock::ort
