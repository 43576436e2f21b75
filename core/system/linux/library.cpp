#include "system/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <cstring>
#include <fstream>
#include <opdock/error.hpp>

namespace opdock::core {
namespace {

/// The system's loader maps a file that was cut short, and the process dies on the missing pages.
void check_complete(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  ElfW(Ehdr) header{};
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  const bool is_native = file && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                         header.e_ehsize == sizeof(header);
  if (!is_native) return;
  // Linkers put the table of sections last.
  const uint64_t needed = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  const auto size = static_cast<uint64_t>(file.seekg(0, std::ios::end).tellg());
  if (size >= needed) return;
  throw Error(
      OD_INVALID_FILE,
      fmt::format("it is truncated: {} has {} of {} bytes; install it again", path, size, needed));
}

}  // namespace

LibraryFunction* load_function(const std::string& path, const char* name) {
  check_complete(path);
  // Local, so that two plugins may define one symbol. Now, so that a missing one cannot abort.
  if (void* library = dlopen(path.c_str(), RTLD_LOCAL | RTLD_NOW))
    return reinterpret_cast<LibraryFunction*>(dlsym(library, name));
  throw Error(OD_INVALID_FILE,
              fmt::format("cannot be loaded: {}; install what it needs, or remove {}",
                          static_cast<const char*>(dlerror()), path));
}

}  // namespace opdock::core
