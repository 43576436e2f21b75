// Whole files, with errors that name the file and the cause.
#pragma once

#include <string>
#include <string_view>

#include "files/path.hpp"

namespace opdock::tools {

std::string read_file(const Path& path);
/// A regular file is replaced only once the new one is complete.
void write_file(const Path& path, std::string_view content);
/// With its parents. It may exist already.
void make_folder(const Path& path);

}  // namespace opdock::tools
