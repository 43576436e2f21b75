#include "system/folder.hpp"

namespace opdock::core {

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error))
    files.push_back(entry->path());
  return files;
}

}  // namespace opdock::core
