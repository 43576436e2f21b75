// Writes a file whole or not at all.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>

namespace opdock::core {

/// New content for a file, which lies beside it as NAME.partial until `commit`. A link stays, and
/// the file that it leads to is replaced. A pipe, a device or a descriptor is written at once.
/// Failures are thrown as std::system_error.
class Replacement {
 public:
  Replacement(const std::filesystem::path& path, std::string_view content)
      : target_(replaceable_file(path)) {
    if (target_.empty()) {
      store(path, content, std::ios::app);
      return;
    }
    (partial_ = target_) += ".partial";
    discard();
    try {
      store(partial_, content, std::ios::trunc);
    } catch (...) {
      discard();
      throw;
    }
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { discard(); }

  void commit() {
    if (partial_.empty()) return;
    // The file may be new, and some file systems have no permissions.
    std::error_code ignored;
    const std::filesystem::file_status old = std::filesystem::status(target_, ignored);
    if (exists(old)) permissions(partial_, old.permissions(), ignored);
    std::filesystem::rename(partial_, target_);
    partial_.clear();
  }

 private:
  /// Empty for what a rename must not touch.
  static std::filesystem::path replaceable_file(std::filesystem::path path) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    // This also keeps a loop of links from the walk below.
    const fs::file_type type = fs::status(path, ignored).type();
    if (type != fs::file_type::regular && type != fs::file_type::not_found) return {};
    while (fs::is_symlink(path, ignored)) {
      const fs::path folder = fs::canonical(fs::absolute(path).parent_path());
      // /dev/stdout leads there. Whoever opened that file would be left with the old one.
      if (folder.generic_string().starts_with("/proc/")) return {};
      path = folder / fs::read_symlink(path);
    }
    return path;
  }

  static void store(const std::filesystem::path& path, std::string_view content,
                    std::ios::openmode mode) {
    errno = 0;
    std::ofstream stream(path, std::ios::binary | mode);
    stream << content;
    stream.close();
    if (!stream) throw std::system_error(errno != 0 ? errno : EIO, std::generic_category());
  }

  void discard() const {
    std::error_code ignored;
    if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
  }

  std::filesystem::path target_;
  std::filesystem::path partial_;
};

}  // namespace opdock::core
