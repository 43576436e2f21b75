// The subgraphs extension, by which this backend claims chains of elementwise calls.
#pragma once

#include <opdock/abi/subgraphs.h>

namespace opdock::cpu {

const od_subgraphs_extension& chains_extension();

}  // namespace opdock::cpu
