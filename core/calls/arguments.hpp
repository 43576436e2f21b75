#pragma once

#include "calls/call.hpp"

namespace opdock::core {

/// The argument in the one form that kernels meet. Refuses a value of the wrong kind.
schema::Attribute read_attribute(const schema::Argument& arg, const od_value& value);

}  // namespace opdock::core
