#include "system/folder.hpp"

#include <dirent.h>

#include <memory>

namespace opdock::core {

// The directory_iterator of libstdc++ 12 ends the process if an allocation fails.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  std::vector<std::filesystem::path> files;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") files.push_back(folder / name);
  }
  return files;
}

}  // namespace opdock::core
