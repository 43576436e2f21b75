#include "kernels/trees.hpp"

#include <limits>

#include "elements.hpp"

namespace opdock::reference::kernels {
namespace {

int64_t node_reached(const sdk::TreeEnsembleArgs& args, int64_t row, int64_t node) {
  for (int64_t step = 0; step < args.depth(); ++step) {
    const Line<int64_t> entry(args.nodes(), {node, 0}, 1);
    const int64_t feature = entry[0];
    const int64_t child = node + entry[1];
    const int64_t flags = entry[2];
    if (feature < 0 || feature >= args.x().extent(1)) break;
    if (child <= node || child + 1 >= args.nodes().extent(0)) break;
    const auto x = load<double>(args.x(), {row, feature});
    const auto threshold = load<double>(args.thresholds(), {node});
    const bool goes_second = x > threshold || (x == threshold && (flags & 1) != 0) ||
                             (std::isnan(x) && (flags & 2) != 0);
    node = goes_second ? child + 1 : child;
  }
  return node;
}

}  // namespace

void tree_ensemble(const sdk::TreeEnsembleArgs& args) {
  const bool takes_max = args.aggregate() == TreeEnsembleAggregate::max;
  const bool is_f32 = args.x().dtype() == DType::f32;
  for_each_index(args.out().shape().first(2), [&](const Index& index) {
    std::vector<double> totals(args.values().extent(1),
                               takes_max ? -std::numeric_limits<double>::infinity() : 0);
    for (int64_t tree = 0; tree < args.roots().extent(1); ++tree) {
      const auto root = load<int64_t>(args.roots(), {index[1], tree});
      if (root < 0 || root >= args.nodes().extent(0)) continue;
      const Line<double> values(args.values(), {node_reached(args, index[0], root), 0}, 1);
      for (int64_t i = 0; i < std::ssize(totals); ++i) {
        if (!takes_max) {
          totals[i] = is_f32 ? static_cast<float>(totals[i] + values[i]) : totals[i] + values[i];
        } else if (beats_as_largest(values[i], totals[i])) {
          totals[i] = values[i];
        }
      }
    }
    for (int64_t i = 0; i < std::ssize(totals); ++i)
      store(args.out(), {index[0], index[1], i}, totals[i]);
  });
}

}  // namespace opdock::reference::kernels
