// Whole files, with errors that name the file and the cause.
#pragma once

#include <memory>
#include <opdock/error.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "files/path.hpp"
#include "system/replacement.hpp"

namespace opdock::tools {

/// Runs `body`, and puts "place: " before the message of an Error that it throws.
template <class Body>
auto naming(const std::string& place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), place + ": " + error.what());
  }
}

std::string read_file(const Path& path);
/// Throws as read_file would, for a file that a library is to read.
void check_readable(const Path& path);
/// A regular file is replaced only once the new one is complete.
void write_file(const Path& path, std::string_view content);
/// With its parents. It may exist already.
void make_folder(const Path& path);

/// Files that belong together: none is replaced until all are complete.
class FileSet {
 public:
  void add(const Path& path, std::string_view content);
  void commit();

 private:
  std::vector<std::pair<Path, std::unique_ptr<core::Replacement>>> files_;
};

}  // namespace opdock::tools
