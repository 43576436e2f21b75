// The variables of the process, as they are now.
#pragma once

#include <string>

namespace opdock::core {

/// In UTF-8. Empty if it is not set.
std::string environment(const char* name);

}  // namespace opdock::core
