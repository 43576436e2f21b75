#include "chains/claims.hpp"

#include <string_view>

#include "chains/chain.hpp"
#include "elementwise/functor.hpp"
#include "kernel_table.hpp"

namespace opdock::cpu {
namespace {

struct NamedLoop {
  std::string_view name;
  LoopSource source;
};

#define OPDOCK_CPU_NAMED(name, Functor, Args) {#name, {LoopSource::Kind::functor, FunctorId::name}},
constexpr NamedLoop named_loops[] = {{"cast", {LoopSource::Kind::cast}},
                                     {"quantize", {LoopSource::Kind::quantize}},
                                     {"dequantize", {LoopSource::Kind::dequantize}},
                                     OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_CPU_NAMED)};
#undef OPDOCK_CPU_NAMED

void claim_all_chains(sdk::Subgraph plan, std::span<uint32_t> regions) {
  std::ranges::fill(regions, 1);
  sdk::claim_chains(plan, regions, max_chain_steps);
}

std::vector<od_claimable> claimables() {
  std::vector<od_claimable> all;
  for (const od_kernel* kernel : kernel_table()) {
    const std::string_view name = kernel->operator_name;
    const auto* found = std::ranges::find(named_loops, name, &NamedLoop::name);
    if (found == std::end(named_loops)) continue;
    all.push_back({sizeof(od_claimable), kernel->schema_version, kernel->dtype_count,
                   kernel->dtypes, kernel->operator_name, &found->source});
  }
  return all;
}

}  // namespace

const od_subgraphs_extension& chains_extension() {
  // Never destroyed, since the host may read it while the process exits.
  static const auto* const extension =
      new sdk::ChainsExtension<claim_all_chains, compile_chain>(claimables());
  return extension->table();
}

}  // namespace opdock::cpu
