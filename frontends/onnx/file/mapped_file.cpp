#include "file/mapped_file.hpp"

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <opdock/error.hpp>

namespace opdock::onnx {

namespace fs = std::filesystem;
namespace interprocess = boost::interprocess;

MappedFile map_file(const fs::path& path) {
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (status.type() == fs::file_type::not_found) throw Error(OD_NOT_FOUND, "no such file");
  if (problem) throw Error(OD_INVALID_FILE, "cannot be read: " + problem.message());
  if (fs::is_directory(status)) throw Error(OD_INVALID_FILE, "is a folder, not a file");
  if (!fs::is_regular_file(status)) {
    throw Error(OD_INVALID_FILE, "is not a regular file, so it cannot be mapped; copy it to one");
  }
  if (fs::file_size(path, problem) == 0) return {};  // No system maps an empty file.
  try {
    const interprocess::file_mapping file(path.c_str(), interprocess::read_only);
    auto region = std::make_shared<interprocess::mapped_region>(file, interprocess::read_only);
    return {{static_cast<const char*>(region->get_address()), region->get_size()}, region};
  } catch (const interprocess::interprocess_exception& error) {
    throw Error(OD_INVALID_FILE, std::string("cannot be read: ") + error.what());
  }
}

fs::path path_from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

}  // namespace opdock::onnx
