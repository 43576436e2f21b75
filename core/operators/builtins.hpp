// What the core asks of the operator set that is linked with it.
#pragma once

#include <opdock/plugin.h>

#include <span>

#include "schema/schema.hpp"

namespace opdock::core {
class CallGraph;
}

namespace opdock::builtins {

using Infer = od_status* (*)(const od_invocation*, od_inference*);

/// Called once, first.
std::span<const od_operator_def* const> operators(const od_host* host);
/// For any rule but `custom`.
Infer stock_rule(schema::Rule rule);
/// Replaces calls of a plan by cheaper ones with the same meaning.
void rewrite(core::CallGraph& graph);

}  // namespace opdock::builtins
