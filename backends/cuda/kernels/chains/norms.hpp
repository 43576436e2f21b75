// What a chain needs in order to hold an rms_norm. See Note [Norms in chains].
#pragma once

#include <deque>
#include <opdock/sdk/subgraph.hpp>
#include <string_view>
#include <vector>

namespace opdock::gpu {

inline bool is_norm(const od_node& node) {
  return node.operator_name == std::string_view("rms_norm");
}

/// Whether it is over the last axis alone, and a team of a block can hold that in whole packs.
bool fits_a_chain(const od_invocation& norm);

/// A region in which the weight of each norm is broadcast to the shape of its result, as
/// sdk::experimental::Chain wants of all operands. The region that it is made from must outlive it.
class BroadcastRegion {
 public:
  explicit BroadcastRegion(sdk::Subgraph region);
  BroadcastRegion(const BroadcastRegion&) = delete;
  BroadcastRegion& operator=(const BroadcastRegion&) = delete;

  sdk::Subgraph view() const { return sdk::Subgraph(&raw_); }

 private:
  struct Norm {
    od_node node;
    od_invocation call;
    std::vector<od_value> args;
    od_operand weight;
    std::vector<int64_t> weight_strides;
  };

  od_subgraph raw_;
  std::vector<const od_node*> nodes_;
  std::deque<Norm> norms_;
};

}  // namespace opdock::gpu
