// Decision trees as a file gives them, whichever operator holds them.
#pragma once

#include "operators/node_call.hpp"

namespace opdock::onnx {

/// Its indices are all in range, but its nodes may form cycles.
struct Forest {
  /// Numbered as in TreeEnsemble, which has no mode for leaves.
  enum class Mode : uint8_t { leq, lt, gte, gt, eq, neq, member, leaf };

  struct Node {
    Mode mode = Mode::leaf;
    bool nan_is_true = false;
    int32_t feature = 0;
    double threshold = 0;
    size_t if_true = 0;
    size_t if_false = 0;
  };

  /// What a leaf gives to one target.
  struct Weight {
    size_t leaf;
    int64_t target;
    double value;
  };

  std::vector<Node> nodes;
  /// The set of each node of the mode `member`, in the nodes' order.
  std::vector<std::vector<double>> sets;
  std::vector<size_t> roots;
  std::vector<Weight> weights;
  int64_t targets = 0;
  /// Whether the file has thresholds or weights in f64.
  bool is_f64 = false;
};

/// Of TreeEnsembleClassifier and TreeEnsembleRegressor, which name nodes by the ids of tree and
/// node. The attributes of the weights start with `prefix`.
Forest read_forest_by_ids(const Attributes& attributes, const std::string& prefix, int64_t targets);
/// Of TreeEnsemble, which names nodes by their positions.
Forest read_forest_by_positions(const Attributes& attributes);

/// The attribute `name`, or else the tensor `name_as_tensor`. Empty without either.
std::vector<double> reals_or_tensor(const Attributes& attributes, const std::string& name);

}  // namespace opdock::onnx
