// For commands that are printed for a user to paste, and for the command lines of Windows.
#pragma once

#include <string>

namespace opdock::tools {

/// Quoted, unless it would be taken as it is: by a POSIX shell, or on Windows by a program.
std::string shell_word(const std::string& word);

}  // namespace opdock::tools
