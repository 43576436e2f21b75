// Linear regression, logistic regression and their kin.
#include "operators/class_labels.hpp"
#include "operators/classical.hpp"
#include "operators/post_transform.hpp"

namespace opdock::onnx {
namespace {

struct LinearModel {
  LinearModel(const Attributes& attributes, int64_t columns, Device host)
      : transform(post_transform_of(attributes)) {
    const std::vector<float> factors = attributes.reals("coefficients");
    coefficients =
        stored_array(factors, {columns, row_length("coefficients", factors.size(), columns)}, host);
    if (const std::vector<float> terms = attributes.reals("intercepts"); !terms.empty()) {
      require_length("intercepts", terms.size(), columns);
      intercepts = stored_array(terms, {columns}, host);
    }
  }

  /// Before the transform.
  Tensor scores(const NodeCall& call) const {
    const Tensor sums = weighted_sums(rows_of_width(call, coefficients.shape()[1]), coefficients);
    return intercepts ? sums + intercepts : sums;
  }

  PostTransform transform;
  /// [columns, features]
  Tensor coefficients;
  Tensor intercepts;
};

std::any load_linear_classifier(NodeProto& node, Device host) {
  const Attributes attributes(node);
  const int64_t classes = class_count(attributes);
  if (classes < 2) reject("it needs two class labels or more, but has one");
  const bool has_one_score = classes == 2 && attributes.reals("intercepts").size() == 1;
  return LinearModel(attributes, has_one_score ? 1 : classes, host);
}

Results linear_classifier_node(const NodeCall& call) {
  const auto& model = call.prepared<LinearModel>();
  const Tensor scores = model.scores(call);
  if (scores.shape()[1] > 1)
    return {class_labels(call, argmax(scores, 1)), post_transformed(scores, model.transform)};
  return {class_labels(call, cast(greater(select(scores, 1, 0), 0), DType::i64)),
          both_classes(scores, model.transform, true)};
}

std::any load_linear_regressor(NodeProto& node, Device host) {
  const Attributes attributes(node);
  return LinearModel(attributes, attributes.integer("targets", 1), host);
}

Results linear_regressor_node(const NodeCall& call) {
  const auto& model = call.prepared<LinearModel>();
  return {post_transformed(model.scores(call), model.transform)};
}

}  // namespace

Translations linear_model_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      // `multi_class` only says how the model was trained.
      of_onnx_ml({.type = "LinearClassifier",
                  .since = 1,
                  .translate = linear_classifier_node,
                  .inputs = {data},
                  .attributes = "classlabels_ints classlabels_strings coefficients intercepts "
                                "multi_class post_transform",
                  .outputs = 2,
                  .load = load_linear_classifier}),
      of_onnx_ml({.type = "LinearRegressor",
                  .since = 1,
                  .translate = linear_regressor_node,
                  .inputs = {data},
                  .attributes = "coefficients intercepts post_transform targets",
                  .load = load_linear_regressor}),
  };
  return table;
}

}  // namespace opdock::onnx
