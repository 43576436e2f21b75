// Messages for the application's handler.
#pragma once

#include <opdock/c/settings.h>

#include <string>

namespace opdock::core {

/// False if no handler took the message.
bool log(od_log_level level, const char* message);
/// The one message that the library prints itself, and only the first time for each `topic`.
void warn_once(const std::string& topic, const std::string& message);

}  // namespace opdock::core
