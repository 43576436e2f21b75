// A graph compiler for a simulated NPU, whose one instruction maps and folds two tensors.
#pragma once

#include <opdock/abi/subgraphs.h>

namespace sample {

extern const od_subgraphs_extension compiler;

}  // namespace sample
