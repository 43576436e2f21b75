#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace opdock::fuzz {

std::string scratch_file(const std::string& name, std::string_view content) {
  namespace fs = std::filesystem;
  static const struct Folder {
    fs::path path = fs::temp_directory_path() / ("opdock-fuzz-" + std::to_string(getpid()));

    Folder() { fs::create_directory(path); }
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
  } folder;
  const fs::path file = folder.path / name;
  // Truncating a file would make the system write the old one out.
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace opdock::fuzz
