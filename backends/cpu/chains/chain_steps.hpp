// What a chain does to each tile: its loops in order, and the buffers between them.
#pragma once

#include <opdock/sdk/chain.hpp>
#include <vector>

#include "layout/loop_nest.hpp"
#include "simd/functor_loops.hpp"

namespace opdock::cpu {

inline constexpr uint32_t max_chain_steps = 64;

/// Finds the loop of a node that a chain may hold.
struct LoopSource {
  enum class Kind : uint8_t { functor, cast, quantize, dequantize, sum, mean, max };

  bool is_reduction() const { return kind >= Kind::sum; }

  Kind kind;
  FunctorId functor{};
};

inline const LoopSource& source_of(const od_node& node) {
  return *static_cast<const LoopSource*>(node.data);
}

/// A node, with its loop.
struct ChainStep : sdk::experimental::ChainNode {
  /// Null for the sum that ends a chain.
  Loop loop = nullptr;
  /// Where its arguments start in ChainProgram::args.
  uint32_t first_arg = 0;
  uint32_t arg_count = 0;
  /// The buffer for its result. Steps whose results are not needed at one time share one.
  uint32_t buffer = 0;
  /// Set for a half that a later step reads: it is rounded, as it would be in memory.
  Loop narrow = nullptr;
  Loop widen = nullptr;
};

struct ChainProgram {
  /// Each node's `data` is a LoopSource.
  ChainProgram(sdk::Subgraph region, const sdk::experimental::Chain& chain);

  std::vector<ChainStep> steps;
  /// The steps' attributes. Their operands are left out.
  std::vector<od_value> args;
  uint32_t buffer_count = 0;
  /// The room that an element needs in any buffer.
  int64_t element_bytes = sizeof(float);

 private:
  /// How many operands of later steps the result of each is.
  std::vector<uint32_t> read_counts() const;
  void fuse_loops(sdk::Subgraph region);
  void assign_buffers(sdk::Subgraph region);
};

}  // namespace opdock::cpu
