#include <opdock/generated/definitions/trees.hpp>

#include "rules/shapes.hpp"

namespace opdock::rules {

void tree_ensemble(const sdk::TreeEnsembleArgs& args, Inference& inference) {
  // Kernels and the decomposition index the nodes in 32 bits.
  constexpr int64_t most_nodes = 1 << 28;
  const Operand x = args.x();
  const Operand values = args.values();
  if (x.rank() != 2 || x.extent(1) == 0)
    refuse("x must be [rows, features] with some features, but is {}", to_string(x.shape()));
  if (values.rank() != 2 || values.extent(0) == 0 || values.extent(0) > most_nodes) {
    refuse("values must be [nodes, width] with 1 to {} nodes, but is {}", most_nodes,
           to_string(values.shape()));
  }
  check_shape("nodes", args.nodes(), {values.extent(0), 3});
  check_shape("thresholds", args.thresholds(), {values.extent(0)});
  if (args.roots().rank() != 2)
    refuse("roots must be [groups, trees], but is {}", to_string(args.roots().shape()));
  if (args.depth() < 0) refuse("'depth' must not be negative, but is {}", args.depth());
  inference.set_output({x.extent(0), args.roots().extent(0), values.extent(1)});
}

}  // namespace opdock::rules
