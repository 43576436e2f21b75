#include "kernels/chains/claims.hpp"

#include <cstring>
#include <deque>
#include <opdock/functors/binding.hpp>
#include <opdock/functors/scalar.hpp>
#include <string_view>

#include "kernel_table.hpp"
#include "kernels/chains/chain.hpp"
#include "kernels/chains/norms.hpp"
#include "runtime/cards.hpp"
#include "runtime/profiler_range.hpp"

namespace opdock::gpu {
namespace {

template <class Functor, class Args>
constexpr ChainFunctor chain_functor(FunctorId id) {
  if constexpr (std::is_empty_v<Functor>) {
    return {id, nullptr};
  } else {
    static_assert(sizeof(Functor) <= sizeof(ChainPlan::Attributes));
    return {id, [](const od_invocation* call) {
              const auto functor = functors::make_functor<Functor, Args>(call);
              ChainPlan::Attributes attributes;
              std::memcpy(attributes.words, &functor, sizeof(functor));
              return attributes;
            }};
  }
}

struct NamedFunctor {
  std::string_view name;
  ChainFunctor functor;
};

#define OPDOCK_GPU_NAMED(name, Functor, Args) \
  {#name, chain_functor<functors::scalar::Functor, Args>(FunctorId::name)},
constexpr NamedFunctor named_functors[] = {OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_GPU_NAMED)};
#undef OPDOCK_GPU_NAMED

/// `dtypes` keeps the lists that the claimables point to.
std::vector<od_claimable> list_claimables(std::deque<std::vector<od_dtype>>& dtypes) {
  std::vector<od_claimable> all;
  for (const od_kernel* kernel : kernel_table()) {
    const std::string_view name = kernel->operator_name;
    const auto* found = std::ranges::find(named_functors, name, &NamedFunctor::name);
    const bool is_cast = name == "cast";
    const bool has_functor = found != std::end(named_functors);
    if (!has_functor && !is_cast && name != "rms_norm") continue;
    auto& taken = dtypes.emplace_back(kernel->dtypes, kernel->dtypes + kernel->dtype_count);
    std::erase_if(taken, [&](od_dtype dtype) {
      return is_cast ? dtype == OD_F64 : !is_chainable(static_cast<DType>(dtype));
    });
    all.push_back({sizeof(od_claimable), kernel->schema_version,
                   static_cast<uint32_t>(taken.size()), taken.data(), kernel->operator_name,
                   has_functor ? &found->functor : nullptr});
  }
  return all;
}

void claim_float_chains(sdk::Subgraph plan, std::span<uint32_t> regions) {
  for (uint32_t i = 0; i < plan.node_count(); ++i) {
    const od_node& node = plan.node(i);
    const bool is_wanted = node.call != nullptr &&
                           is_chainable(sdk::Invocation(node.call).output().dtype()) &&
                           (!is_norm(node) || fits_a_chain(*node.call));
    regions[i] = is_wanted ? 1 : 0;
  }
  sdk::experimental::claim_chains(plan, regions, ChainPlan::max_nodes);
}

/// No entry of the kernel table stands around a region, so this selects the device itself.
od_status* run_on_card(const void* state, const od_invocation* call) {
  const ProfilerRange range("chain");
  return guard_on_card(call->device, [&](Card&) {
    static_cast<const sdk::Prepared*>(state)->run(sdk::Invocation(call));
  });
}

struct Chains {
  Chains() { table.run = run_on_card; }

  std::deque<std::vector<od_dtype>> dtypes;
  sdk::experimental::ChainsExtension<claim_float_chains, compile_chain> extension{
      list_claimables(dtypes)};
  od_subgraphs_extension table = extension.table();
};

}  // namespace

const od_subgraphs_extension* chains_extension() {
  // Never destroyed, since the host may read it while the process exits.
  static const Chains* const chains = new Chains;
  return &chains->table;
}

}  // namespace opdock::gpu
