#include "operators/tree_tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "operators/classical.hpp"

namespace opdock::onnx {
namespace {

constexpr double lowest_score = -std::numeric_limits<double>::infinity();

/// A node with the one test that tree_ensemble has: whether a feature is above a threshold.
struct Fork {
  enum Flag : int32_t { equal_goes_second = 1, nan_goes_second = 2 };

  bool is_leaf = true;
  int32_t feature = 0;
  int32_t flags = 0;
  double threshold = 0;
  std::array<size_t, 2> children{};
};

/// The forest's nodes keep their indices, and tests of equality add forks after them.
class Forks {
 public:
  explicit Forks(const Forest& forest) : all(forest.nodes.size()) {
    using enum Forest::Mode;
    auto set = forest.sets.begin();
    for (size_t i = 0; i < forest.nodes.size(); ++i) {
      Forest::Node node = forest.nodes[i];
      if (node.mode == leaf) continue;
      if (node.mode == neq) {
        // NaN differs from every threshold.
        std::swap(node.if_true, node.if_false);
        node.nan_is_true = false;
      }
      const Fork fork = node.mode == member                   ? membership(node, *set++)
                        : std::isnan(node.threshold)          ? membership(node, {})
                        : node.mode == eq || node.mode == neq ? membership(node, {node.threshold})
                                                              : comparison(node);
      all[i] = fork;
    }
  }

  std::vector<Fork> all;

 private:
  static Fork comparison(const Forest::Node& node) {
    using enum Forest::Mode;
    const bool above_is_true = node.mode == gte || node.mode == gt;
    const int32_t flags = (node.mode == gte || node.mode == lt ? Fork::equal_goes_second : 0) |
                          (node.nan_is_true == above_is_true ? Fork::nan_goes_second : 0);
    return {false, node.feature, flags, node.threshold,
            above_is_true ? std::array{node.if_false, node.if_true}
                          : std::array{node.if_true, node.if_false}};
  }

  Fork membership(const Forest::Node& node, std::vector<double> members) {
    std::ranges::sort(members);
    members.erase(std::unique(members.begin(), members.end()), members.end());
    const size_t search = search_between(node, members, 0, 2 * members.size());
    // The search takes NaN for the least number, which is no member.
    if (!node.nan_is_true && !members.empty()) return all[search];
    return {false,
            node.feature,
            node.nan_is_true ? Fork::nan_goes_second : 0,
            std::nan(""),
            {search, node.if_true}};
  }

  /// A binary search among stretches of numbers. Stretch 2k + 1 is member k, and stretch 2k the gap
  /// below it.
  size_t search_between(const Forest::Node& node, const std::vector<double>& members, size_t first,
                        size_t last) {
    if (first == last) return first % 2 == 1 ? node.if_true : node.if_false;
    const size_t middle = (first + last) / 2;
    const std::array children{search_between(node, members, first, middle),
                              search_between(node, members, middle + 1, last)};
    all.push_back({false, node.feature, middle % 2 == 0 ? Fork::equal_goes_second : 0,
                   members[middle / 2], children});
    return all.size() - 1;
  }
};

/// The inner forks that the roots reach, each after its children. Forks may share children.
std::vector<size_t> children_first(const std::vector<Fork>& forks,
                                   const std::vector<size_t>& roots) {
  enum class Visit : uint8_t { none, open, done };
  std::vector<Visit> visits(forks.size());
  std::vector<size_t> order;
  std::vector<size_t> pending = roots;
  while (!pending.empty()) {
    const size_t fork = pending.back();
    if (forks[fork].is_leaf || visits[fork] != Visit::none) {
      if (std::exchange(visits[fork], Visit::done) == Visit::open) order.push_back(fork);
      pending.pop_back();
      continue;
    }
    visits[fork] = Visit::open;
    for (const size_t child : forks[fork].children) {
      if (visits[child] == Visit::open) reject("a tree has a cycle: a node leads back to itself");
      pending.push_back(child);
    }
  }
  return order;
}

/// What lies below a fork.
struct Subtree {
  int64_t height = 0;
  /// The range of the targets that its leaves give to.
  int64_t first_target = std::numeric_limits<int64_t>::max();
  int64_t last_target = -1;

  void add_targets(int64_t first, int64_t last) {
    first_target = std::min(first_target, first);
    last_target = std::max(last_target, last);
  }
};

std::vector<Subtree> subtrees_of(const Forest& forest, const std::vector<Fork>& forks,
                                 const std::vector<size_t>& order) {
  std::vector<Subtree> subtrees(forks.size());
  for (const Forest::Weight& weight : forest.weights)
    subtrees[weight.leaf].add_targets(weight.target, weight.target);
  for (const size_t fork : order) {
    for (const size_t child : forks[fork].children) {
      subtrees[fork].height = std::max(subtrees[fork].height, subtrees[child].height + 1);
      subtrees[fork].add_targets(subtrees[child].first_target, subtrees[child].last_target);
    }
  }
  return subtrees;
}

/// A few bytes can declare any number of targets, and the tables are dense in those.
void check_table_size(const Forest& forest, size_t forks, int64_t rows, int64_t columns) {
  const auto limit = static_cast<int64_t>((1 << 24) + 64 * (forks + forest.weights.size()));
  if (columns <= limit / std::max<int64_t>(rows, 1)) return;
  throw Error(OD_OVER_LIMIT,
              fmt::format("its {} targets need a table of over {} numbers, the limit for trees of "
                          "this size; export a model for each part of the targets",
                          forest.targets, limit));
}

/// [entries, width], where `entries` says which fork stands in each row. With a width of 1, that
/// column serves any target.
std::vector<double> leaf_values(const Forest& forest, const std::vector<size_t>& entries,
                                size_t forks, int64_t width, TreeAggregate aggregate) {
  const bool is_sum = aggregate == TreeAggregate::sum || aggregate == TreeAggregate::average;
  std::vector<double> values(entries.size() * width, is_sum ? 0 : lowest_score);
  std::vector<int64_t> row_of(forks, -1);
  for (int64_t row = 0; row < std::ssize(entries); ++row) row_of[entries[row]] = row;
  for (const Forest::Weight& weight : forest.weights) {
    if (row_of[weight.leaf] < 0) continue;
    double& value = values[row_of[weight.leaf] * width + (width == 1 ? 0 : weight.target)];
    // The minimum is found as the maximum of the negatives.
    value = is_sum
                ? value + weight.value
                : std::max(aggregate == TreeAggregate::min ? -weight.value : weight.value, value);
  }
  // A leaf with several parents has several rows.
  for (int64_t row = 0; row < std::ssize(entries); ++row) {
    if (const int64_t filled = row_of[entries[row]]; filled != row)
      std::copy_n(&values[filled * width], width, &values[row * width]);
  }
  return values;
}

/// [groups, trees], padded with -1 for no tree. Tree i has its root in row i.
Tensor roots_in_groups(const std::vector<int64_t>& group_of, int64_t groups, const Forest& forest,
                       Device host) {
  check_table_size(forest, forest.nodes.size(), 1, groups);
  std::vector<int64_t> counts(groups);
  for (const int64_t group : group_of) ++counts[group];
  const int64_t most = std::ranges::max(counts);
  check_table_size(forest, forest.nodes.size(), most, groups);
  std::vector<int32_t> roots(groups * most, -1);
  for (int64_t tree = std::ssize(group_of) - 1; tree >= 0; --tree)
    roots[group_of[tree] * most + --counts[group_of[tree]]] = static_cast<int32_t>(tree);
  return stored_array(roots, {groups, most}, host);
}

}  // namespace

TreeTables::TreeTables(const Forest& forest, TreeAggregate aggregate, Device host)
    : aggregate_(aggregate), trees_(std::ssize(forest.roots)), targets_(forest.targets) {
  if (forest.roots.empty()) reject("it has no tree");
  const std::vector<Fork> forks = Forks(forest).all;
  const std::vector<size_t> order = children_first(forks, forest.roots);
  const std::vector<Subtree> subtrees = subtrees_of(forest, forks, order);

  // Boosting gives each tree one target, and each target then gets a group of trees. In a random
  // forest, each leaf has a value for every target.
  const bool is_grouped = std::ranges::all_of(forest.roots, [&](size_t root) {
    return subtrees[root].last_target <= subtrees[root].first_target;
  });
  std::vector<int64_t> group_of;
  for (const size_t root : forest.roots) {
    depth_ = std::max(depth_, subtrees[root].height);
    group_of.push_back(is_grouped ? std::max<int64_t>(subtrees[root].last_target, 0) : 0);
  }
  constexpr int64_t deepest_tree = 1 << 16;
  if (depth_ > deepest_tree) {
    throw Error(OD_OVER_LIMIT, fmt::format("a tree has {} levels, and the limit is {}; train it "
                                           "with a smaller max_depth",
                                           depth_, deepest_tree));
  }

  // The roots come first, and then each pair of children, after every row that holds their parent.
  std::vector<size_t> entries = forest.roots;
  std::vector<int64_t> first_child(forks.size());
  for (auto fork = order.rbegin(); fork != order.rend(); ++fork) {
    first_child[*fork] = std::ssize(entries);
    entries.insert(entries.end(), forks[*fork].children.begin(), forks[*fork].children.end());
    features_ = std::max(features_, int64_t{forks[*fork].feature} + 1);
  }
  const int64_t count = std::ssize(entries);
  const int64_t width = is_grouped ? 1 : targets_;
  check_table_size(forest, forks.size(), count, width);
  std::vector<int32_t> nodes;
  std::vector<double> thresholds;
  for (int64_t row = 0; row < count; ++row) {
    const Fork& fork = forks[entries[row]];
    const int64_t distance = fork.is_leaf ? 0 : first_child[entries[row]] - row;
    nodes.insert(nodes.end(), {fork.feature, static_cast<int32_t>(distance), fork.flags});
    thresholds.push_back(fork.threshold);
  }

  const auto stored_reals = [&](const std::vector<double>& reals, Ints shape) {
    return forest.is_f64
               ? stored_array(reals, shape, host)
               : stored_array(std::vector<float>(reals.begin(), reals.end()), shape, host);
  };
  nodes_ = stored_array(nodes, {count, 3}, host);
  thresholds_ = stored_reals(thresholds, {count});
  values_ =
      stored_reals(leaf_values(forest, entries, forks.size(), width, aggregate), {count, width});
  roots_ = roots_in_groups(group_of, is_grouped ? targets_ : 1, forest, host);
}

Tensor TreeTables::scores(const NodeCall& call) const {
  const DType dtype = call.input(0).dtype() == DType::f64 ? DType::f64 : values_.dtype();
  const Tensor x = feature_rows(call, dtype);
  if (x.shape()[1] < features_) {
    reject(fmt::format("the trees read feature {}, but the input has only {} features",
                       features_ - 1, x.shape()[1]));
  }
  const bool takes_max = aggregate_ == TreeAggregate::min || aggregate_ == TreeAggregate::max;
  const Tensor totals = reshape(
      tree_ensemble(x, nodes_, as_dtype(thresholds_, dtype), as_dtype(values_, dtype), roots_,
                    depth_, takes_max ? TreeEnsembleAggregate::max : TreeEnsembleAggregate::sum),
      {x.shape()[0], targets_});
  if (!takes_max) return aggregate_ == TreeAggregate::average ? totals / trees_ : totals;
  return where(equal(totals, lowest_score), 0, aggregate_ == TreeAggregate::min ? -totals : totals);
}

}  // namespace opdock::onnx
