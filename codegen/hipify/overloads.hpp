// Functions that a CUDA source defines for itself, and that clash with HIP's own.
#pragma once

#include <vector>

#include "source.hpp"

namespace opdock::hipify {

/// Where the name of each such function starts. CUDA's vector types are plain structs, so programs
/// give them operators, and HIP's have operators already. So too with atomic functions of floats.
std::vector<int> find_clashing_overloads(const Source& source);

}  // namespace opdock::hipify
