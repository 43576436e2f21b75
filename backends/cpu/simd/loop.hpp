// The inner loop of an elementwise operation.
#pragma once

#include <opdock/abi/kernel.h>

#include <cstdint>

namespace opdock::cpu {

/// Computes `count` dense elements; see Note [Staging]. `out` may be one of the inputs. `call` is
/// read for attributes alone, so it may be null for a loop that has none.
using Loop = void (*)(void* out, const void* const* inputs, int64_t count,
                      const od_invocation* call);

}  // namespace opdock::cpu
