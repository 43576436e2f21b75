// The steps of a classical pipeline that prepare numerical features.
#include <cmath>
#include <limits>

#include "operators/choice.hpp"
#include "operators/classical.hpp"
#include "operators/indices.hpp"

namespace opdock::onnx {
namespace {

/// A list with a number for each feature of x, or one for all.
template <class T>
Tensor for_each_feature(const NodeCall& call, std::string_view name, const std::vector<T>& list,
                        const Tensor& x) {
  if (x.rank() == 0) reject("the input needs an axis of features, but is a scalar");
  if (list.size() != 1) require_length(name, list.size(), x.shape().back());
  return as_dtype(tensor(list, call.host()), x.dtype());
}

Results scaler_node(const NodeCall& call) {
  Tensor x =
      call.input(0).dtype() == DType::f64 ? call.input(0) : as_dtype(call.input(0), DType::f32);
  if (call.has("offset")) x = x - for_each_feature(call, "offset", call.reals("offset"), x);
  if (call.has("scale")) x = x * for_each_feature(call, "scale", call.reals("scale"), x);
  return {as_dtype(x, DType::f32)};
}

enum class RowNorm : uint8_t { max, l1, l2 };

RowNorm row_norm_of(const Attributes& attributes) {
  return choice_of(attributes, "norm", RowNorm::max, {"MAX", "L1", "L2"});
}

void check_normalizer(const Attributes& attributes) { row_norm_of(attributes); }

/// `max` is the largest number and not the largest magnitude, as the standard's text has it.
Tensor norms_of_rows(const Tensor& x, RowNorm norm) {
  if (norm == RowNorm::l1) return sum(abs(x), {1}, true);
  if (norm == RowNorm::l2) return sqrt(sum(x * x, {1}, true));
  return max(where(is_nan(x), std::numeric_limits<float>::lowest(), x), {1}, true);
}

Results normalizer_node(const NodeCall& call) {
  const Tensor x = feature_rows(call, DType::f32);
  if (x.element_count() == 0) return {reshape(x, call.input(0).shape())};
  const Tensor norms = norms_of_rows(x, row_norm_of(call));
  return {reshape(x / where(equal(norms, 0), 1, norms), call.input(0).shape())};
}

Results imputer_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (!is_float(x.dtype())) {
    const char* const name = "imputed_value_int64s";
    return {where(equal(x, call.integer("replaced_value_int64", 0)),
                  for_each_feature(call, name, call.integers(name), x), x)};
  }
  const char* const name = "imputed_value_floats";
  const double missing = call.real("replaced_value_float", 0.0F);
  return {where(std::isnan(missing) ? is_nan(x) : equal(x, missing),
                for_each_feature(call, name, call.reals(name), x), x)};
}

Results binarizer_node(const NodeCall& call) {
  const double threshold = call.real("threshold", 0.0F);
  return {cast(greater(call.input(0), threshold), call.input(0).dtype())};
}

/// From a vector it picks one row.
Results array_feature_extractor_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (x.rank() == 0) reject("input 0 needs an axis of features, but is a scalar");
  const Tensor indices = indices_of(call, 1);
  const Tensor picked = take(x, reshape(indices, {indices.element_count()}), -1);
  return {x.rank() == 1 ? flattened(picked, 0) : picked};
}

/// Each input is cut to its width, or padded with zeros.
Results feature_vectorizer_node(const NodeCall& call) {
  const std::vector<int64_t> widths = call.integers("inputdimensions");
  require_length("inputdimensions", widths.size(), std::ssize(call.inputs()));
  std::vector<Tensor> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] < 0)
      reject(fmt::format("'inputdimensions' has the negative width {}", widths[i]));
    const Tensor rows = flattened(call.input(i), call.input(i).rank() > 1 ? 1 : 0);
    const Tensor kept = as_dtype(slice(rows, 1, 0, widths[i]), DType::f32);
    const int64_t lacking = widths[i] - kept.shape()[1];
    parts.push_back(lacking == 0 ? kept : pad(kept, {0, 0, 0, lacking}));
  }
  return {concat(parts, 1)};
}

}  // namespace

Translations preprocessing_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      of_onnx_ml({"ArrayFeatureExtractor", 1, array_feature_extractor_node, {data, data}}),
      of_onnx_ml({"Binarizer", 1, binarizer_node, {data}, "threshold"}),
      of_onnx_ml(
          {"FeatureVectorizer", 1, feature_vectorizer_node, {variadic_data}, "inputdimensions"}),
      of_onnx_ml(
          {"Imputer",
           1,
           imputer_node,
           {data},
           "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"}),
      of_onnx_ml({"Normalizer", 1, normalizer_node, {data}, "norm", check_normalizer}),
      of_onnx_ml({"Scaler", 1, scaler_node, {data}, "offset scale"}),
  };
  return table;
}

}  // namespace opdock::onnx
