// Support vector machines, in the forms of libsvm and liblinear.
#include <optional>

#include "operators/class_labels.hpp"
#include "operators/class_pairs.hpp"
#include "operators/classical.hpp"
#include "operators/post_transform.hpp"
#include "operators/svm_kernel.hpp"

namespace opdock::onnx {
namespace {

/// Without support vectors, the coefficients multiply the features themselves.
struct SvmModel {
  SvmModel(const Attributes& attributes, int64_t vectors, int64_t coefficient_rows, Device host) {
    const std::vector<float> factors = attributes.reals("coefficients");
    const int64_t length = row_length("coefficients", factors.size(), coefficient_rows);
    if (vectors != 0) {
      kernel.emplace(attributes, vectors, host);
      require_length("coefficients", factors.size(), coefficient_rows * vectors);
    }
    coefficients = stored_array(factors, {coefficient_rows, length}, host);
    rho = attributes.reals("rho");
    if (rho.empty()) reject("the attribute 'rho' is missing");
  }

  /// What the coefficients multiply.
  Tensor terms(const NodeCall& call) const {
    return kernel ? (*kernel)(call) : rows_of_width(call, coefficients.shape()[1]);
  }
  /// A column for each row of the coefficients.
  Tensor plain_scores(const NodeCall& call) const {
    return weighted_sums(terms(call), coefficients) + static_cast<double>(rho[0]);
  }

  std::optional<SvmKernel> kernel;
  Tensor coefficients;
  std::vector<float> rho;
};

struct SvmClassifier {
  SvmModel model;
  int64_t classes;
  /// The support vectors of each class lie together. Empty without any.
  std::vector<int64_t> vectors_per_class;
  PostTransform transform;
};

std::any load_svm_classifier(NodeProto& node, Device host) {
  // The work for each row, and the length of a plan, grow with the square of the classes.
  constexpr int64_t most_classes = 1024;
  const Attributes attributes(node);
  const int64_t classes = class_count(attributes);
  const std::vector<int64_t> counts = attributes.integers("vectors_per_class");
  int64_t vectors = 0;
  for (const int64_t count : counts) {
    if (count < 0 || count > std::numeric_limits<int32_t>::max())
      reject(fmt::format("'vectors_per_class' has {}, which is no number of vectors", count));
    vectors += count;
  }
  const PostTransform transform = post_transform_of(attributes);
  if (vectors == 0)
    return SvmClassifier{SvmModel(attributes, 0, classes, host), classes, {}, transform};

  if (classes < 2) reject("it needs two class labels or more, but has one");
  if (classes > most_classes)
    unsupported(fmt::format("an SVM of over {} classes, as these {} are,", most_classes, classes));
  require_length("vectors_per_class", counts.size(), classes);
  const int64_t pairs = classes * (classes - 1) / 2;
  require_length("rho", attributes.reals("rho").size(), pairs);
  for (const char* name : {"prob_a", "prob_b"})
    require_length(name, attributes.reals(name).size(),
                   attributes.reals("prob_a").empty() ? 0 : pairs);
  return SvmClassifier{SvmModel(attributes, vectors, classes - 1, host), classes, counts,
                       transform};
}

/// [rows, pairs]. A support vector has a coefficient against each class but its own, and a pair's
/// score sums over the vectors of both its classes.
Tensor pair_scores(const NodeCall& call, const SvmClassifier& svm) {
  if (svm.classes == 2) return svm.model.plain_scores(call);
  const Tensor terms = svm.model.terms(call);
  std::vector<Tensor> by_class;
  int64_t start = 0;
  for (const int64_t count : svm.vectors_per_class) {
    by_class.push_back(weighted_sums(slice(terms, 1, start, start + count),
                                     slice(svm.model.coefficients, 1, start, start + count)));
    start += count;
  }
  std::vector<int64_t> of_first;
  std::vector<int64_t> of_second;
  for (int64_t first = 0; first < svm.classes; ++first) {
    for (int64_t second = first + 1; second < svm.classes; ++second) {
      of_first.push_back(first * (svm.classes - 1) + second - 1);
      of_second.push_back(second * (svm.classes - 1) + first);
    }
  }
  const Tensor sums = concat(by_class, 1);
  const int64_t pairs = std::ssize(of_first);
  return take(sums, call.constant(of_first, {pairs}), 1) +
         take(sums, call.constant(of_second, {pairs}), 1) + tensor(svm.model.rho, call.host());
}

/// By Platt's scaling, within the bounds that libsvm sets.
Tensor pair_probabilities(const NodeCall& call, const Tensor& scores) {
  constexpr double least = 1e-7;
  const Tensor odds = scores * tensor(call.reals("prob_a"), call.host()) +
                      tensor(call.reals("prob_b"), call.host());
  return minimum(maximum(sigmoid(-odds), least), 1 - least);
}

Results svm_classifier_node(const NodeCall& call) {
  const auto& svm = call.prepared<SvmClassifier>();
  if (!svm.model.kernel) {
    const Tensor scores = svm.model.plain_scores(call);
    return {class_labels(call, argmax(scores, 1)), post_transformed(scores, svm.transform)};
  }
  const Tensor scores = pair_scores(call, svm);
  const Tensor labels = class_labels(call, most_voted(call, scores, svm.classes));
  if (!call.reals("prob_a").empty()) {
    const Tensor coupled =
        coupled_probabilities(call, pair_probabilities(call, scores), svm.classes);
    return {labels, post_transformed(coupled, svm.transform)};
  }
  if (svm.classes > 2) return {labels, post_transformed(scores, svm.transform)};
  return {labels, both_classes(scores, svm.transform, svm.transform != PostTransform::none)};
}

std::any load_svm_regressor(NodeProto& node, Device host) {
  const Attributes attributes(node);
  // It has no effect in ONNX Runtime, but must be a known word.
  post_transform_of(attributes);
  return SvmModel(attributes, attributes.integer("n_supports", 0), 1, host);
}

Results svm_regressor_node(const NodeCall& call) {
  const Tensor scores = call.prepared<SvmModel>().plain_scores(call);
  if (!call.flag("one_class")) return {scores};
  return {where(greater(scores, 0), call.scalar(1, DType::f32), -1)};
}

}  // namespace

Translations svm_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      of_onnx_ml({.type = "SVMClassifier",
                  .since = 1,
                  .translate = svm_classifier_node,
                  .inputs = {data},
                  .attributes = "classlabels_ints classlabels_strings coefficients kernel_params "
                                "kernel_type post_transform prob_a prob_b rho support_vectors "
                                "vectors_per_class",
                  .outputs = 2,
                  .load = load_svm_classifier}),
      of_onnx_ml({.type = "SVMRegressor",
                  .since = 1,
                  .translate = svm_regressor_node,
                  .inputs = {data},
                  .attributes = "coefficients kernel_params kernel_type n_supports one_class "
                                "post_transform rho support_vectors",
                  .load = load_svm_regressor}),
  };
  return table;
}

}  // namespace opdock::onnx
