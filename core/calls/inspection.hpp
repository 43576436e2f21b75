// A call as kernels see it, for tools that call a kernel themselves. See od_call_inspect.
#pragma once

#include "calls/call.hpp"

namespace opdock::core {

/// Checked, and through its rule. Its tensors have layouts, but no buffers.
Call inspect(const Operator& op, std::span<const od_value> args);

}  // namespace opdock::core
