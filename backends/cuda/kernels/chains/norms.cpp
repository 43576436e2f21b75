#include "kernels/chains/norms.hpp"

#include <opdock/generated/args/normalization.hpp>

#include "kernels/chains/chain.hpp"

namespace opdock::gpu {

bool fits_a_chain(const od_invocation& norm) {
  const sdk::RmsNormArgs args(&norm);
  const int64_t length = args.x().extent(-1);
  return args.axis() == args.x().rank() - 1 && length % ChainPlan::width == 0 &&
         element_count(args.x().shape()) > 0 && length / ChainPlan::width <= block_threads;
}

BroadcastRegion::BroadcastRegion(sdk::Subgraph region)
    : raw_(*region.raw()), nodes_(raw_.nodes, raw_.nodes + raw_.node_count) {
  raw_.nodes = nodes_.data();
  for (const od_node*& node : nodes_) {
    if (!is_norm(*node) || node->input_count < 2) continue;
    const od_invocation& call = *node->call;
    const sdk::RmsNormArgs args(&call);
    Norm& norm = norms_.emplace_back(Norm{*node,
                                          call,
                                          {call.args, call.args + call.arg_count},
                                          *args.x().raw(),
                                          std::vector<int64_t>(args.x().shape().size())});
    norm.weight_strides.back() = args.weight().stride(0);
    norm.weight.strides = norm.weight_strides.data();
    norm.args[sdk::RmsNormArgs::weight_index] = od_box_operand(&norm.weight);
    norm.call.args = norm.args.data();
    norm.node.call = &norm.call;
    node = &norm.node;
  }
}

}  // namespace opdock::gpu
