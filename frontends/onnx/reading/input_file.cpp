#include "reading/input_file.hpp"

#include <cerrno>
#include <cstring>
#include <opdock/error.hpp>
#include <utility>

namespace opdock::onnx {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_read(const std::error_code& problem) {
  throw Error(OD_INVALID_FILE, "cannot be read: " + problem.message());
}

}  // namespace

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code problem;
  const fs::file_status status = fs::status(path_, problem);
  if (status.type() == fs::file_type::not_found) throw Error(OD_NOT_FOUND, "no such file");
  if (problem) fail_to_read(problem);
  if (fs::is_directory(status)) throw Error(OD_INVALID_FILE, "is a folder, not a file");
  if (!fs::is_regular_file(status))
    throw Error(OD_INVALID_FILE, "is not a regular file; copy it to one");
  written_ = fs::last_write_time(path_, problem);
  if (!problem) size_ = fs::file_size(path_, problem);
  if (problem) fail_to_read(problem);
}

void InputFile::read(uint64_t offset, std::span<std::byte> piece) {
  if (piece.empty()) return;
  if (path_.empty()) {
    std::memcpy(piece.data(), content_.data() + offset, piece.size());
    return;
  }
  if (!stream_.is_open()) stream_.open(path_, std::ios::binary);
  if (stream_.seekg(static_cast<std::streamoff>(offset)) &&
      stream_.read(reinterpret_cast<char*>(piece.data()), std::ssize(piece)))
    return;
  const std::error_code problem(errno, std::generic_category());
  check_unchanged();
  fail_to_read(stream_.eof() ? make_error_code(std::errc::io_error) : problem);
}

void InputFile::check_unchanged() const {
  if (path_.empty()) return;
  std::error_code problem;
  if (fs::file_size(path_, problem) != size_ || fs::last_write_time(path_, problem) != written_) {
    throw Error(OD_INVALID_FILE,
                "changed while it was being read; open it again once it is written in full");
  }
}

fs::path path_from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

}  // namespace opdock::onnx
