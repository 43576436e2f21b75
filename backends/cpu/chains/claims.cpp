#include "chains/claims.hpp"

#include <string_view>

#include "chains/chain.hpp"
#include "chains/chain_sum.hpp"
#include "elementwise/functor.hpp"
#include "kernel_table.hpp"

namespace opdock::cpu {
namespace {

struct NamedLoop {
  std::string_view name;
  LoopSource source;
};

#define OPDOCK_CPU_NAMED(name, Functor, Args) {#name, {LoopSource::Kind::functor, FunctorId::name}},
constexpr NamedLoop named_loops[] = {
    {"cast", {LoopSource::Kind::cast}},
    {"quantize", {LoopSource::Kind::quantize}},
    {"dequantize", {LoopSource::Kind::dequantize}},
    {"sum", {LoopSource::Kind::sum}},
    {"mean", {LoopSource::Kind::mean}},
    // Never claimed, but with it the host shows the chains within log_sum_exp.
    {"max", {LoopSource::Kind::max}},
    OPDOCK_CPU_FOR_EACH_FUNCTOR(OPDOCK_CPU_NAMED)};
#undef OPDOCK_CPU_NAMED

bool is_elementwise(sdk::Subgraph plan, uint32_t number) {
  const od_node& node = plan.node(number);
  return node.call != nullptr && !source_of(node).is_reduction() &&
         sdk::Invocation(node.call).output().shape() == plan.shape(node.outputs[0]);
}

bool is_large_sum(sdk::Subgraph plan, const od_node& node) {
  if (node.call == nullptr) return false;
  const LoopSource::Kind kind = source_of(node).kind;
  const sdk::Invocation call(node.call);
  return (kind == LoopSource::Kind::sum || kind == LoopSource::Kind::mean) &&
         is_worth_chaining(call) && call.operand(0).shape() == plan.shape(node.inputs[0]);
}

/// A sum joins the chain that makes its terms, if nothing else reads any value of that chain.
void claim_final_sums(sdk::Subgraph plan, std::span<uint32_t> regions) {
  std::vector<uint32_t> sums;
  for (uint32_t i = 0; i < plan.node_count(); ++i) {
    if (is_large_sum(plan, plan.node(i))) sums.push_back(i);
  }
  if (sums.empty()) return;
  // A chain has the number of its first node plus 1, so that of a lone node is free.
  const auto chain_of = [&](uint32_t node) {
    return regions[node] != 0 ? regions[node] : node + 1;
  };
  std::vector<uint32_t> outside_reads(plan.node_count() + 1);
  const auto note_read = [&](uint32_t tensor, uint32_t reading_chain) {
    const uint32_t producer = plan.tensor(tensor).producer;
    if (producer != OD_NO_NODE && chain_of(producer) != reading_chain)
      ++outside_reads[chain_of(producer)];
  };
  for (uint32_t i = 0; i < plan.node_count(); ++i) {
    for (const uint32_t input : sdk::inputs_of(plan.node(i))) note_read(input, chain_of(i));
  }
  for (const uint32_t output : plan.outputs()) note_read(output, 0);
  for (const uint32_t sum : sums) {
    const uint32_t producer = plan.tensor(plan.node(sum).inputs[0]).producer;
    if (producer != OD_NO_NODE && is_elementwise(plan, producer) &&
        outside_reads[chain_of(producer)] == 1)
      regions[sum] = regions[producer] = chain_of(producer);
  }
}

void claim_all_chains(sdk::Subgraph plan, std::span<uint32_t> regions) {
  for (uint32_t i = 0; i < plan.node_count(); ++i) regions[i] = is_elementwise(plan, i) ? 1 : 0;
  sdk::experimental::claim_chains(plan, regions, max_chain_steps);
  claim_final_sums(plan, regions);
}

std::vector<od_claimable> claimables() {
  std::vector<od_claimable> all;
  for (const od_kernel* kernel : kernel_table()) {
    const std::string_view name = kernel->operator_name;
    const auto* found = std::ranges::find(named_loops, name, &NamedLoop::name);
    if (found == std::end(named_loops)) continue;
    od_claimable& claimable = all.emplace_back(
        od_claimable{sizeof(od_claimable), kernel->schema_version, kernel->dtype_count,
                     kernel->dtypes, kernel->operator_name, &found->source});
    if (!found->source.is_reduction()) continue;
    static constexpr od_dtype only_f32 = OD_F32;
    claimable.dtype_count = 1;
    claimable.dtypes = &only_f32;
  }
  return all;
}

}  // namespace

const od_subgraphs_extension& chains_extension() {
  // Never destroyed, since the host may read it while the process exits.
  static const auto* const extension =
      new sdk::experimental::ChainsExtension<claim_all_chains, compile_chain>(claimables());
  return extension->table();
}

}  // namespace opdock::cpu
