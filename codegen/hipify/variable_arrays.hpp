// Arrays of variable length with an initializer, which nvcc's host compiler takes and clang does
// not.
#pragma once

#include <vector>

#include "source.hpp"

namespace opdock::hipify {

/// The name of each such array, among the tokens for which `is_compiled` holds. A length counts as
/// variable only if it reads an integer that this source plainly declares as no constant, so one
/// that comes from a call, a macro or a header is missed.
std::vector<int> find_initialized_variable_arrays(const Source& source,
                                                  const std::vector<bool>& is_compiled);

}  // namespace opdock::hipify
