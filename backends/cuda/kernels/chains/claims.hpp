// The subgraphs extension, by which the GPU backends claim chains of elementwise calls.
#pragma once

#include <opdock/abi/subgraphs.h>

namespace opdock::gpu {

const od_subgraphs_extension* chains_extension();

}  // namespace opdock::gpu
