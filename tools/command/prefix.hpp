#pragma once

#include "process/program.hpp"

namespace opdock::tools {

/// The folder that holds this program's bin/: an installation, or a build folder.
inline std::filesystem::path own_prefix() {
  return std::filesystem::canonical(program_file()).parent_path().parent_path();
}

}  // namespace opdock::tools
