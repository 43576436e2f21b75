// Runs a region of elementwise nodes of one shape in one pass over memory. Each tile goes through
// all the loops that the separate kernels would run, so the results have the same bits.
// A sum may end the region; see chain_sum.hpp.
#pragma once

#include <memory>

#include "chains/chain_steps.hpp"

namespace opdock::cpu {

/// Free outputs take the layouts that those kernels would give them, so channels-last data stays
/// so.
std::unique_ptr<sdk::Prepared> compile_chain(sdk::Subgraph region, const sdk::Invocation& signature,
                                             sdk::Preparation& preparation);

}  // namespace opdock::cpu
