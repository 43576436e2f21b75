// Asks an operator's rule, and checks its answers.
#pragma once

#include "dispatch/call.hpp"

namespace opdock::core {

/// Gives `call` its outputs (free ones, or the view) and its inputs and attributes as kernels see
/// them, and returns the layouts that the caller sees. The inputs must have the schema's dtypes.
/// Empty if the rule of a view declines.
std::optional<std::vector<Layout>> infer(Call& call);

}  // namespace opdock::core
