#include "operators/forest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <tuple>

#include "operators/classical.hpp"

namespace opdock::onnx {
namespace {

std::vector<double> tensor_elements(const Attributes& attributes, std::string_view name) {
  return as_dtype(attributes.tensor(name), DType::f64).values<double>();
}

bool holds_f64(const Attributes& attributes, std::string_view name) {
  return attributes.has(name) && attributes.tensor(name).dtype() == DType::f64;
}

std::vector<int64_t> integers_for_each(const Attributes& attributes, std::string_view name,
                                       size_t count) {
  std::vector<int64_t> list = attributes.integers(name);
  require_length(name, list.size(), static_cast<int64_t>(count));
  return list;
}

int64_t index_below(int64_t index, int64_t count, std::string_view attribute) {
  if (index >= 0 && index < count) return index;
  reject(
      fmt::format("'{}' must hold numbers from 0 to {}, but has {}", attribute, count - 1, index));
}

/// Starts a forest with all that both forms say alike. The nodes lack only their children.
Forest forest_of_tests(const Attributes& attributes, const std::vector<Forest::Mode>& modes,
                       const std::vector<double>& thresholds, int64_t targets) {
  if (targets < 1) reject(fmt::format("it needs one target or more, but has {}", targets));
  const std::vector<int64_t> features =
      integers_for_each(attributes, "nodes_featureids", modes.size());
  // ONNX Runtime takes a short list for one that ends in zeros.
  std::vector<int64_t> nan_is_true = attributes.integers("nodes_missing_value_tracks_true");
  nan_is_true.resize(modes.size());
  Forest forest{.nodes = std::vector<Forest::Node>(modes.size()), .targets = targets};
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] == Forest::Mode::leaf) continue;
    const int64_t feature =
        index_below(features[i], std::numeric_limits<int32_t>::max(), "nodes_featureids");
    forest.nodes[i] = {modes[i], nan_is_true[i] != 0, static_cast<int32_t>(feature), thresholds[i]};
  }
  return forest;
}

std::vector<Forest::Mode> modes_from_words(const Attributes& attributes) {
  using enum Forest::Mode;
  constexpr std::pair<std::string_view, Forest::Mode> known[] = {
      {"LEAF", leaf},    {"BRANCH_LEQ", leq}, {"BRANCH_LT", lt},  {"BRANCH_GTE", gte},
      {"BRANCH_GT", gt}, {"BRANCH_EQ", eq},   {"BRANCH_NEQ", neq}};
  std::vector<Forest::Mode> modes;
  for (const std::string& word : attributes.texts("nodes_modes")) {
    const auto* entry =
        std::ranges::find_if(known, [&](const auto& each) { return each.first == word; });
    if (entry == std::end(known))
      reject(
          fmt::format("'nodes_modes' has '{}', which is neither LEAF nor a known BRANCH_*", word));
    modes.push_back(entry->second);
  }
  return modes;
}

/// Finds the position of a node by the ids of its tree and itself.
class NodePositions {
 public:
  NodePositions(const std::vector<int64_t>& trees, const std::vector<int64_t>& ids) {
    entries_.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) entries_.push_back({{trees[i], ids[i]}, i});
    std::ranges::sort(entries_, {}, &Entry::ids);
    const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::ids);
    if (twin != entries_.end())
      reject(
          fmt::format("tree {} has two nodes with the id {}", twin->ids.first, twin->ids.second));
  }

  size_t of(int64_t tree, int64_t id) const {
    const std::pair ids(tree, id);
    const auto entry = std::ranges::lower_bound(entries_, ids, {}, &Entry::ids);
    if (entry == entries_.end() || entry->ids != ids)
      reject(fmt::format("node {} of tree {} is referred to, but does not exist", id, tree));
    return entry->position;
  }

 private:
  struct Entry {
    std::pair<int64_t, int64_t> ids;
    size_t position;
  };

  std::vector<Entry> entries_;
};

/// A NaN ends each set, but the last may go without.
std::vector<std::vector<double>> membership_sets(const Attributes& attributes, int64_t count) {
  std::vector<std::vector<double>> sets(1);
  if (attributes.has("membership_values")) {
    for (const double member : tensor_elements(attributes, "membership_values")) {
      if (std::isnan(member)) {
        sets.emplace_back();
      } else {
        sets.back().push_back(member);
      }
    }
  }
  if (sets.back().empty()) sets.pop_back();
  if (std::ssize(sets) == count) return sets;
  reject(fmt::format("'membership_values' must hold a set for each of {} nodes, but holds {}",
                     count, sets.size()));
}

}  // namespace

std::vector<double> reals_or_tensor(const Attributes& attributes, const std::string& name) {
  const std::vector<float> listed = attributes.reals(name);
  if (!listed.empty() || !attributes.has(name + "_as_tensor"))
    return {listed.begin(), listed.end()};
  return tensor_elements(attributes, name + "_as_tensor");
}

Forest read_forest_by_ids(const Attributes& attributes, const std::string& prefix,
                          int64_t targets) {
  const std::vector<Forest::Mode> modes = modes_from_words(attributes);
  const std::vector<double> thresholds = reals_or_tensor(attributes, "nodes_values");
  require_length("nodes_values", thresholds.size(), std::ssize(modes));
  Forest forest = forest_of_tests(attributes, modes, thresholds, targets);
  forest.is_f64 = holds_f64(attributes, "nodes_values_as_tensor") ||
                  holds_f64(attributes, prefix + "_weights_as_tensor");

  const auto of_nodes = [&](const char* name) {
    return integers_for_each(attributes, name, modes.size());
  };
  const std::vector<int64_t> trees = of_nodes("nodes_treeids");
  const std::vector<int64_t> if_true = of_nodes("nodes_truenodeids");
  const std::vector<int64_t> if_false = of_nodes("nodes_falsenodeids");
  const NodePositions positions(trees, of_nodes("nodes_nodeids"));
  std::set<int64_t> started;
  for (size_t i = 0; i < modes.size(); ++i) {
    // A tree's first node is its root.
    if (started.insert(trees[i]).second) forest.roots.push_back(i);
    if (modes[i] == Forest::Mode::leaf) continue;
    forest.nodes[i].if_true = positions.of(trees[i], if_true[i]);
    forest.nodes[i].if_false = positions.of(trees[i], if_false[i]);
  }

  const std::vector<double> values = reals_or_tensor(attributes, prefix + "_weights");
  const auto of_weights = [&](const char* suffix) {
    return integers_for_each(attributes, prefix + suffix, values.size());
  };
  const std::vector<int64_t> leaf_trees = of_weights("_treeids");
  const std::vector<int64_t> leaf_ids = of_weights("_nodeids");
  const std::vector<int64_t> leaf_targets = of_weights("_ids");
  const std::string targets_name = prefix + "_ids";
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t leaf = positions.of(leaf_trees[i], leaf_ids[i]);
    // Old converters gave weights to inner nodes too.
    if (modes[leaf] != Forest::Mode::leaf) continue;
    forest.weights.push_back(
        {leaf, index_below(leaf_targets[i], targets, targets_name), values[i]});
  }
  return forest;
}

Forest read_forest_by_positions(const Attributes& attributes) {
  std::vector<Forest::Mode> modes;
  for (const int64_t mode :
       as_dtype(attributes.tensor("nodes_modes"), DType::i64).values<int64_t>()) {
    modes.push_back(static_cast<Forest::Mode>(
        index_below(mode, static_cast<int64_t>(Forest::Mode::leaf), "nodes_modes")));
  }
  const std::vector<double> thresholds = tensor_elements(attributes, "nodes_splits");
  const int64_t count = std::ssize(modes);
  require_length("nodes_splits", thresholds.size(), count);
  Forest forest = forest_of_tests(attributes, modes, thresholds, attributes.integer("n_targets"));
  forest.is_f64 = holds_f64(attributes, "nodes_splits") || holds_f64(attributes, "leaf_weights");
  forest.sets = membership_sets(attributes, std::ranges::count(modes, Forest::Mode::member));

  // The leaves follow the inner nodes.
  const std::vector<double> values = tensor_elements(attributes, "leaf_weights");
  const std::vector<int64_t> targets =
      integers_for_each(attributes, "leaf_targetids", values.size());
  forest.nodes.resize(modes.size() + values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    forest.weights.push_back(
        {modes.size() + i, index_below(targets[i], forest.targets, "leaf_targetids"), values[i]});
  }
  for (const auto& [child, ids_name, leaves_name] :
       {std::tuple(&Forest::Node::if_true, "nodes_truenodeids", "nodes_trueleafs"),
        std::tuple(&Forest::Node::if_false, "nodes_falsenodeids", "nodes_falseleafs")}) {
    const std::vector<int64_t> ids = integers_for_each(attributes, ids_name, modes.size());
    const std::vector<int64_t> is_leaf = integers_for_each(attributes, leaves_name, modes.size());
    for (size_t i = 0; i < modes.size(); ++i) {
      forest.nodes[i].*child = is_leaf[i] != 0
                                   ? count + index_below(ids[i], std::ssize(values), ids_name)
                                   : index_below(ids[i], count, ids_name);
    }
  }
  for (const int64_t root : attributes.integers("tree_roots"))
    forest.roots.push_back(index_below(root, count, "tree_roots"));
  return forest;
}

}  // namespace opdock::onnx
