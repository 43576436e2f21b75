// This program, and its standard streams.
#pragma once

#include <filesystem>

namespace opdock::tools {

/// Call it first in `main`. After it, the standard streams pass bytes as they are, and no failure
/// opens a dialog.
void prepare_program();

std::filesystem::path program_file();

/// Whether standard error is a terminal that takes ANSI's escape sequences.
bool can_show_progress();

}  // namespace opdock::tools
