// A forest as the arguments of tree_ensemble.
#pragma once

#include "operators/forest.hpp"

namespace opdock::onnx {

/// Numbered as in TreeEnsemble.
enum class TreeAggregate : uint8_t { average, sum, min, max };

class TreeTables {
 public:
  /// Refuses cycles, and tables out of proportion to the forest.
  TreeTables(const Forest& forest, TreeAggregate aggregate, Device host);

  /// [rows, targets] for the node's input, in f64 if that or the forest is, and else in f32. A
  /// target to which no leaf gives anything is 0.
  Tensor scores(const NodeCall& call) const;

 private:
  TreeAggregate aggregate_;
  int64_t trees_;
  int64_t targets_;
  int64_t features_ = 0;
  int64_t depth_ = 0;
  Tensor nodes_;
  Tensor thresholds_;
  Tensor values_;
  Tensor roots_;
};

}  // namespace opdock::onnx
