// A random graph of calls whose values are all small integers. Its results are then exact in any
// dtype and any order of evaluation, so a compiler may fuse as it likes and must still match them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "conform/operators/array.hpp"
#include "conform/operators/draws.hpp"
#include "conform/worker/subject.hpp"

namespace opdock::conform {

/// What a graph may have beside a chain of elementwise calls.
struct GraphStyle {
  bool diamonds = false;
  bool more_outputs = false;
  bool constants = false;
  bool broadcasts = false;
  bool layouts = false;       ///< Inputs are seen through views.
  bool dtypes = false;        ///< Casts, comparisons and promotion.
  bool any_operator = false;  ///< Reductions, products, views, and what the plugin does not list.
  bool is_large = false;
};

class DrawnGraph {
 public:
  /// Each input and constant has this many sets of values.
  static constexpr size_t set_count = 2;

  /// Mostly of what the plugin can claim. It has at most `call_count` calls beside the views of its
  /// inputs.
  DrawnGraph(const Subject& subject, GraphStyle style, int64_t call_count, Random& random);

  /// The same calls in the same order, with the operands of one swapped.
  void swap_operands();

  Plan prepare(size_t set, uint32_t threads) const;
  /// Throws a Failure unless the plan, which has the constants of that set, is right for its
  /// inputs.
  void check(const Plan& plan, size_t set) const;
  /// For people: a line for each tensor.
  std::vector<std::string> describe() const;

 private:
  struct Node {
    /// Empty for an input or a constant.
    std::string op;
    std::vector<size_t> operands;
    std::vector<Value> attributes;
    bool is_constant = false;
    bool is_output = false;
    /// On the reference.
    std::array<Tensor, set_count> values;
  };

  size_t add_leaf(bool is_first);
  size_t pick_operand();
  Node draw_call(size_t last);
  /// False if the call is invalid, or makes a value that is too large.
  bool evaluate(Node& node) const;

  const Subject& subject_;
  GraphStyle style_;
  Random& random_;
  std::vector<DType> dtypes_;
  DType dtype_ = DType::f32;
  Shape shape_;
  std::vector<Node> nodes_;
};

}  // namespace opdock::conform
