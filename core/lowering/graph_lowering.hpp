// Lowers the graph of a plan: now with real strides, so that views cost no step and a layout that
// one kernel chose reaches the next.
#pragma once

#include "graph/graph.hpp"
#include "lowering/lowering.hpp"
#include "passes/partition.hpp"

namespace opdock::core {

class GraphLowering {
 public:
  /// The program's first buffers are the inputs, and then the states. They are aligned to
  /// `input_alignment`, or to the size of their elements if that is more.
  GraphLowering(const Graph& graph, Lowering& lowering, uint64_t input_alignment);

  /// `regions` may be null. Each call gets one decision of depth 0, in the order of the calls.
  void lower_calls(const Partition* regions);

  /// Adds a constant to the program when it is first needed.
  const Value& value_of(const Node& node);
  /// `value` may differ from the node's shape in extents of 1.
  void set_value(const Node& node, const Value& value);
  /// By the ordinary routes.
  void lower_call(const Node& node);
  /// The same for a piece, whose results are the nodes from `first_result` on.
  void lower_piece(const Node& piece, uint32_t first_result);
  /// For a number that a claimable call reads, which has a dtype.
  const Value& value_of_number(const Node& number, const Node& reader);

  const Graph& graph;
  Lowering& lowering;

 private:
  void find_tables(std::span<Node* const> calls);

  /// By id.
  std::vector<Value> values_;
  /// See OD_OPERAND_TABLE.
  std::vector<const Storage*> tables_;
};

/// What `lower_calls` does if there are regions. Each becomes one step.
void lower_with_regions(GraphLowering& plan, const Partition& regions);

}  // namespace opdock::core
