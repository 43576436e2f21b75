#include "files/file.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <opdock/error.hpp>

namespace opdock::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const Path& path, const std::system_error& error) {
  throw Error(OD_INVALID_FILE, fmt::format("{}: cannot write it: {}; choose another place",
                                           path.string(), error.code().message()));
}

[[noreturn]] void fail_to_read(const Path& path) {
  const int cause = errno;
  throw Error(OD_NOT_FOUND, fmt::format("{}: cannot read it: {}; check the path", path.string(),
                                        std::strerror(cause)));
}

}  // namespace

std::string read_file(const Path& path) {
  std::ifstream stream(path.c_str(), std::ios::binary);
  std::string content;
  std::array<char, 65536> chunk{};
  while (stream.read(chunk.data(), chunk.size()) || stream.gcount() > 0) {
    content.append(chunk.data(), static_cast<size_t>(stream.gcount()));
  }
  if (!stream.eof()) fail_to_read(path);
  return content;
}

void check_readable(const Path& path) {
  std::ifstream stream(path.c_str(), std::ios::binary);
  if (char first = 0; !stream.read(&first, 1) && !stream.eof()) fail_to_read(path);
}

void FileSet::add(const Path& path, std::string_view content) {
  try {
    files_.emplace_back(path, std::make_unique<core::Replacement>(path, content));
  } catch (const std::system_error& error) {
    fail_to_write(path, error);
  }
}

void FileSet::commit() {
  for (const auto& [path, replacement] : files_) {
    try {
      replacement->commit();
    } catch (const std::system_error& error) {
      fail_to_write(path, error);
    }
  }
}

void write_file(const Path& path, std::string_view content) {
  FileSet file;
  file.add(path, content);
  file.commit();
}

void make_folder(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw Error(OD_INVALID_FILE, fmt::format("{}: cannot make this folder: {}; choose another",
                                             path.string(), error.message()));
}

}  // namespace opdock::tools
