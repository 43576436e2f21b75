// Reads the tables of a shared library, whose offsets cannot be trusted.
#pragma once

#include <cstdint>
#include <fstream>
#include <opdock/error.hpp>

#include "system/unicode.hpp"

namespace opdock::core {

class BinaryFile {
 public:
  explicit BinaryFile(const std::string& path) : stream_(from_utf8(path), std::ios::binary) {}

  template <class T>
  T read(uint64_t offset) {
    T value{};
    seek(offset).read(reinterpret_cast<char*>(&value), sizeof(T));
    check();
    return value;
  }

  /// Up to the next zero byte.
  std::string read_text(uint64_t offset) {
    std::string text;
    std::getline(seek(offset), text, '\0');
    check();
    return text;
  }

 private:
  std::istream& seek(uint64_t offset) { return stream_.seekg(static_cast<std::streamoff>(offset)); }
  void check() const {
    if (!stream_) throw Error(OD_INVALID_FILE, "the file is cut short, or is no shared library");
  }

  std::ifstream stream_;
};

}  // namespace opdock::core
