// What a chain does to each tile: its loops in order, and the buffers between them.
#pragma once

#include <array>
#include <opdock/sdk/subgraph.hpp>
#include <vector>

#include "layout/loop_nest.hpp"
#include "simd/loop.hpp"

namespace opdock::cpu {

inline constexpr uint32_t most_links = 64;
inline constexpr size_t most_link_inputs = max_operands - 1;
inline constexpr uint32_t no_port = UINT32_MAX;

/// An operand of the region, as the links see it.
struct Port {
  /// Its place among the region's inputs, or its outputs.
  uint32_t operand;
  DType dtype;
  /// In elements, along the axes of the chain's shape.
  std::vector<int64_t> strides;
};

/// One node.
struct Link {
  Loop loop = nullptr;
  /// Where its arguments start in Links::args.
  uint32_t first_arg = 0;
  uint32_t arg_count = 0;
  uint32_t input_count = 0;
  /// The number of a link, or that of an input port plus the number of links.
  std::array<uint32_t, most_link_inputs> inputs{};
  /// The buffer for its result. Links whose results are not needed at one time share one.
  uint32_t buffer = 0;
  uint32_t output_port = no_port;
  /// Set for a half that a later link reads: it is rounded, as it would be in memory.
  Loop narrow = nullptr;
  Loop widen = nullptr;
};

struct Links {
  /// Each node's `data` is its FunctorId, or null for a cast.
  Links(sdk::Subgraph region, const sdk::Invocation& signature);

  std::vector<Link> links;
  /// The links' attributes. Their operands are left out.
  std::vector<od_value> args;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  uint32_t buffer_count = 0;
  /// The room that an element needs in any buffer.
  int64_t element_bytes = sizeof(float);

 private:
  void add_link(sdk::Subgraph region, const od_node& node, List<sdk::Operand> real_inputs);
  uint32_t input_port(uint32_t operand, sdk::Operand window, sdk::Operand real);
  void assign_buffers(sdk::Subgraph region);
};

}  // namespace opdock::cpu
