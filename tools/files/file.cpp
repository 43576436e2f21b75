#include "files/file.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <opdock/error.hpp>

namespace opdock::tools {

namespace fs = std::filesystem;

std::string read_file(const Path& path) {
  std::ifstream stream(path.c_str(), std::ios::binary);
  std::string content;
  std::array<char, 65536> chunk{};
  while (stream.read(chunk.data(), chunk.size()) || stream.gcount() > 0) {
    content.append(chunk.data(), static_cast<size_t>(stream.gcount()));
  }
  if (!stream.eof()) {
    throw Error(OD_NOT_FOUND, fmt::format("{}: cannot read it: {}; check the path", path.string(),
                                          std::strerror(errno)));
  }
  return content;
}

void write_file(const Path& path, std::string_view content) {
  std::error_code error;
  // A link, a pipe or a device is written through: renaming would put a file in its place.
  const fs::file_status existing = fs::symlink_status(path, error);
  const bool replaces = !fs::exists(existing) || fs::is_regular_file(existing);
  fs::path first = path;
  if (replaces) first += ".partial";
  std::ofstream stream(first, std::ios::binary);
  stream.write(content.data(), static_cast<std::streamsize>(content.size()));
  stream.close();
  error.assign(stream ? 0 : errno, std::generic_category());
  if (stream && replaces) fs::rename(first, path, error);
  if (stream && !error) return;
  const std::string cause = error.message();
  if (replaces) fs::remove(first, error);
  throw Error(OD_INVALID_FILE,
              fmt::format("{}: cannot write it: {}; choose another place", path.string(), cause));
}

void make_folder(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw Error(OD_INVALID_FILE, fmt::format("{}: cannot make this folder: {}; choose another",
                                             path.string(), error.message()));
}

}  // namespace opdock::tools
