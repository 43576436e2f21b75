#include <algorithm>
#include <limits>
#include <opdock/generated/definitions/trees.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

/// All rows go down all trees together, a level in each round of a loop.
class TreeWalk {
 public:
  TreeWalk(Builder& b, const sdk::TreeEnsembleArgs& args) : b_(b), args_(args) {
    const int64_t count = args.nodes().extent(0);
    const int64_t last_feature =
        std::min<int64_t>(args.x().extent(1) - 1, std::numeric_limits<int32_t>::max());
    const Operand feature = b.select(args.nodes(), 1, 0);
    const Operand distance = b.select(args.nodes(), 1, 1);
    const Operand own = b.iota(count, DType::i32);
    const Operand is_inner = b.logical_and(is_within(feature, 0, last_feature),
                                           is_within(distance, 1, b.sub(count - 2, own)));
    // A leaf is its own first child. No feature is above or equal to its threshold of NaN.
    features_ = b.where(is_inner, feature, 0);
    children_ = b.add(own, b.where(is_inner, distance, 0));
    flags_ = b.where(is_inner, b.select(args.nodes(), 1, 2), 0);
    thresholds_ = b.where(is_inner, args.thresholds(), std::numeric_limits<double>::quiet_NaN());
    has_tree_ = is_within(args.roots(), 0, count - 1);
  }

  Operand results_for(Operand x) {
    const Operand values = args_.values();
    const int64_t groups = has_tree_.extent(0);
    const int64_t trees = has_tree_.extent(1);
    const bool takes_max = args_.aggregate() == TreeEnsembleAggregate::max;
    const double neutral = takes_max ? -std::numeric_limits<double>::infinity() : 0;
    const Operand total = b_.allocate(values.dtype(), {x.extent(0), groups, values.extent(1)});
    b_.copy_into(total, b_.expand(b_.cast(neutral, values.dtype()), total.shape()));
    if (trees == 0) return total;

    const Operand leaves =
        b_.permute(b_.reshape(leaves_for(x), {x.extent(0), groups, trees}), {2, 0, 1});
    const Operand counts = b_.reshape(b_.transpose(has_tree_), {trees, groups, 1});
    b_.repeat(trees, [&] {
      const Operand value = b_.where(b_.row(counts), b_.take(values, b_.row(leaves)), neutral);
      b_.copy_into(total, takes_max ? b_.maximum(total, value) : b_.add(total, value));
    });
    return total;
  }

 private:
  Operand is_within(Operand x, int64_t first, sdk::Input last) {
    return b_.logical_and(b_.greater_equal(x, first), b_.less_equal(x, last));
  }

  /// [rows, groups * trees]
  Operand leaves_for(Operand x) {
    const Operand roots = b_.reshape(b_.where(has_tree_, args_.roots(), 0), {-1});
    const Operand places = b_.allocate(DType::i32, {x.extent(0), roots.extent(0)});
    b_.copy_into(places, b_.expand(roots, places.shape()));
    b_.repeat(std::min(args_.depth(), features_.extent(0)), [&] {
      const Operand feature = b_.gather(x, b_.take(features_, places), 1);
      const Operand threshold = b_.take(thresholds_, places);
      const Operand flags = b_.take(flags_, places);
      const auto flagged = [&](int bit, Operand condition) {
        return b_.logical_and(condition, b_.equal(b_.bitwise_and(flags, bit), bit));
      };
      const Operand goes_second = b_.logical_or(
          b_.less(threshold, feature),
          b_.logical_or(flagged(1, b_.equal(feature, threshold)), flagged(2, b_.is_nan(feature))));
      b_.copy_into(places, b_.add(b_.take(children_, places), b_.cast(goes_second, DType::i32)));
    });
    return places;
  }

  Builder& b_;
  const sdk::TreeEnsembleArgs& args_;
  Operand features_;
  Operand children_;
  Operand flags_;
  Operand thresholds_;
  Operand has_tree_;
};

}  // namespace

Operand tree_ensemble(const sdk::TreeEnsembleArgs& args, Builder& b) {
  // Each pair of a row and a tree takes some 30 bytes, so many rows go in several blocks.
  constexpr int64_t pairs_in_block = 1 << 21;
  constexpr int64_t most_blocks = 256;
  const int64_t rows = args.x().extent(0);
  const int64_t block = std::max(
      pairs_in_block / std::max<int64_t>(args.roots().element_count(), 1), rows / most_blocks + 1);
  TreeWalk walk(b, args);
  if (rows <= block) return walk.results_for(args.x());
  std::vector<Operand> parts;
  for (int64_t first = 0; first < rows; first += block)
    parts.push_back(walk.results_for(b.slice(args.x(), 0, first, first + block)));
  return b.concat(parts, 0);
}

}  // namespace opdock::decompositions
