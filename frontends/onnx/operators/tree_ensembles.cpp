// Random forests and boosted trees.
#include <algorithm>
#include <optional>

#include "operators/choice.hpp"
#include "operators/class_labels.hpp"
#include "operators/classical.hpp"
#include "operators/post_transform.hpp"
#include "operators/tree_tables.hpp"

namespace opdock::onnx {
namespace {

struct TreeModel {
  TreeTables tables;
  PostTransform transform;
  /// For each target of the tables, or empty.
  std::vector<double> base_values{};

  /// Before the transform.
  Tensor scores(const NodeCall& call) const {
    const Tensor totals = tables.scores(call);
    if (base_values.empty()) return totals;
    return totals + tensor(base_values, {std::ssize(base_values)}, totals.dtype(), call.host());
  }
};

/// Converters write a binary classifier with weights for only one class, mostly class 0, and mean
/// the score of class 1 by them. The standard is silent on that, so this follows ONNX Runtime.
struct SingleScore {
  /// Without negative weights the score is taken for a probability, and class 1 wins above 0.5.
  bool is_probability;
  /// If there is one, the score stands in this column, beside zeros.
  std::optional<int64_t> column;
};

struct TreeClassifier {
  TreeModel model;
  std::optional<SingleScore> single;
};

/// The lists take several times the memory of the tables that were made from them.
void drop_tree_lists(NodeProto& node) {
  std::erase_if(node.attributes, [](const auto& entry) {
    const std::string& name = entry.first;
    return name.starts_with("nodes_") || name.starts_with("class_") ||
           name.starts_with("target_") || name.starts_with("leaf_");
  });
}

std::any load_tree_classifier(NodeProto& node, Device host) {
  const Attributes attributes(node);
  const int64_t classes = class_count(attributes);
  Forest forest = read_forest_by_ids(attributes, "class", classes);
  std::vector<double> base = reals_or_tensor(attributes, "base_values");
  if (!base.empty() && (classes != 2 || base.size() != 1))
    require_length("base_values", base.size(), classes);

  std::optional<SingleScore> single;
  const int64_t scored = forest.weights.empty() ? 0 : forest.weights[0].target;
  const auto is_other = [&](const Forest::Weight& weight) { return weight.target != scored; };
  const auto is_negative = [](const Forest::Weight& weight) { return weight.value < 0; };
  if (classes == 2 && std::ranges::none_of(forest.weights, is_other)) {
    single = SingleScore{.is_probability = std::ranges::none_of(forest.weights, is_negative)};
    if (scored == 1 || base.size() == 2) single->column = scored;
    base = scored < std::ssize(base) ? std::vector{base[scored]} : std::vector<double>();
    for (Forest::Weight& weight : forest.weights) weight.target = 0;
    forest.targets = 1;
  }
  if (!base.empty()) base.resize(forest.targets);
  drop_tree_lists(node);
  return TreeClassifier{
      {TreeTables(forest, TreeAggregate::sum, host), post_transform_of(attributes), base}, single};
}

Results tree_classifier_node(const NodeCall& call) {
  const auto& [model, single] = call.prepared<TreeClassifier>();
  const Tensor exact = model.scores(call);
  const Tensor scores = as_dtype(exact, DType::f32);
  if (!single)
    return {class_labels(call, argmax(exact, 1)), post_transformed(scores, model.transform)};
  const Tensor is_second = greater(select(exact, 1, 0), single->is_probability ? 0.5 : 0.0);
  const Tensor labels = class_labels(call, cast(is_second, DType::i64));
  if (!single->column)
    return {labels, both_classes(scores, model.transform, single->is_probability)};
  const Tensor beside_zeros = pad(scores, {0, *single->column, 0, 1 - *single->column});
  return {labels, post_transformed(beside_zeros, model.transform)};
}

std::any load_tree_regressor(NodeProto& node, Device host) {
  const Attributes attributes(node);
  const Forest forest = read_forest_by_ids(attributes, "target", attributes.integer("n_targets"));
  const std::vector<double> base = reals_or_tensor(attributes, "base_values");
  if (!base.empty()) require_length("base_values", base.size(), forest.targets);
  const TreeAggregate aggregate = choice_of(attributes, "aggregate_function", TreeAggregate::sum,
                                            {"AVERAGE", "SUM", "MIN", "MAX"});
  drop_tree_lists(node);
  return TreeModel{TreeTables(forest, aggregate, host), post_transform_of(attributes), base};
}

Results tree_regressor_node(const NodeCall& call) {
  const auto& model = call.prepared<TreeModel>();
  return {post_transformed(as_dtype(model.scores(call), DType::f32), model.transform)};
}

template <class Enum>
Enum numbered_choice(const Attributes& attributes, std::string_view name, Enum otherwise,
                     Enum last) {
  const int64_t number = attributes.integer(name, static_cast<int64_t>(otherwise));
  if (number >= 0 && number <= static_cast<int64_t>(last)) return static_cast<Enum>(number);
  reject(fmt::format("{} must be from 0 to {}, not {}", name, static_cast<int>(last), number));
}

std::any load_tree_ensemble(NodeProto& node, Device host) {
  const Attributes attributes(node);
  const Forest forest = read_forest_by_positions(attributes);
  const TreeAggregate aggregate =
      numbered_choice(attributes, "aggregate_function", TreeAggregate::sum, TreeAggregate::max);
  drop_tree_lists(node);
  return TreeModel{
      TreeTables(forest, aggregate, host),
      numbered_choice(attributes, "post_transform", PostTransform::none, PostTransform::probit)};
}

Results tree_ensemble_node(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  if (!is_float(dtype)) reject(fmt::format("the input must be of floats, not {}", name_of(dtype)));
  const auto& model = call.prepared<TreeModel>();
  return {as_dtype(post_transformed(model.scores(call), model.transform), dtype)};
}

}  // namespace

// The `_as_tensor` attributes came with version 3, and are read in any.
Translations tree_ensemble_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      of_onnx_ml({.type = "TreeEnsemble",
                  .since = 5,
                  .translate = tree_ensemble_node,
                  .inputs = {data},
                  .attributes =
                      "aggregate_function leaf_targetids leaf_weights membership_values n_targets "
                      "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates "
                      "nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
                      "nodes_truenodeids post_transform tree_roots",
                  .load = load_tree_ensemble}),
      of_onnx_ml({.type = "TreeEnsembleClassifier",
                  .since = 1,
                  .translate = tree_classifier_node,
                  .inputs = {data},
                  .attributes =
                      "base_values base_values_as_tensor class_ids class_nodeids class_treeids "
                      "class_weights class_weights_as_tensor classlabels_int64s "
                      "classlabels_strings nodes_falsenodeids nodes_featureids nodes_hitrates "
                      "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes "
                      "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
                      "nodes_values_as_tensor post_transform",
                  .outputs = 2,
                  .load = load_tree_classifier}),
      of_onnx_ml({.type = "TreeEnsembleRegressor",
                  .since = 1,
                  .translate = tree_regressor_node,
                  .inputs = {data},
                  .attributes =
                      "aggregate_function base_values base_values_as_tensor n_targets "
                      "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
                      "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids "
                      "nodes_truenodeids nodes_values nodes_values_as_tensor post_transform "
                      "target_ids target_nodeids target_treeids target_weights "
                      "target_weights_as_tensor",
                  .load = load_tree_regressor}),
  };
  return table;
}

}  // namespace opdock::onnx
