// The interop extension: device pointers and streams, shared with other users of the runtime.
#pragma once

#include <opdock/abi/interop.h>

namespace opdock::gpu {

const od_interop_extension* interop_extension();

}  // namespace opdock::gpu
