#include "process/program.hpp"

#include <unistd.h>

namespace opdock::tools {

void prepare_program() {}

bool can_show_progress() { return isatty(STDERR_FILENO) != 0; }

}  // namespace opdock::tools
