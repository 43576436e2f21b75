// What a folder holds.
#pragma once

#include <filesystem>
#include <vector>

namespace opdock::core {

/// Empty if it cannot be read.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

}  // namespace opdock::core
