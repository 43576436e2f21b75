// Brings constants to the device that reads them: computed if they are derived, and packed where a
// kernel asked for that. See Note [Copies of constants] and Note [Derived constants].
#pragma once

#include <vector>

#include "dispatch/program.hpp"

namespace opdock::core {

/// Points each buffer's storage and offset at memory that its device can read.
void place_constants(std::vector<Buffer*> buffers, uint32_t threads);

}  // namespace opdock::core
