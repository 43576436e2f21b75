// What a shared library offers and needs, read from its file without loading it.
#pragma once

#include <string>
#include <vector>

namespace opdock::core {

struct Linkage {
  std::vector<std::string> exports;
  std::vector<std::string> libraries;
};

/// Throws OD_INVALID_FILE if the file is no shared library for this machine, and OD_UNSUPPORTED if
/// it is one that does not tell.
Linkage read_linkage(const std::string& path);

}  // namespace opdock::core
