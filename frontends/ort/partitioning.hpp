// Groups the nodes that opdock takes into as few partitions as can run one after another.
#pragma once

#include <span>
#include <vector>

#include "support.hpp"

namespace opdock::ort {

struct Partition {
  std::vector<const OrtNode*> nodes;
  /// Whether it is that of the lookups, whose constants ONNX Runtime is to keep. See lookups.hpp.
  bool borrows_constants = false;
};

/// `refusals` go with the graph's nodes. A node that would pass a type without a dtype to or from
/// its partition gets a refusal too.
std::vector<Partition> find_partitions(Graph graph, Device device, std::span<Refusal> refusals);

}  // namespace opdock::ort
