// Brings constants to the device that reads them, packed where a kernel asked for that.
//
// A copy is filed with the constant's own storage under its place, device and format, and lives as
// long as some program uses it. So plans for other shapes find it again, and two constants that
// merely look alike never share one.
#pragma once

#include "dispatch/program.hpp"

namespace opdock::core {

/// Points the buffer's storage and offset at memory that its device can read.
void place_constant(Buffer& buffer, uint32_t threads);

}  // namespace opdock::core
