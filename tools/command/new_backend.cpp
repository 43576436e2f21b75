// opdock new-backend.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <opdock/cpp/device.hpp>

#include "command/commands.hpp"
#include "command/prefix.hpp"
#include "files/path.hpp"
#include "process/shell_word.hpp"
#include "scaffold/scaffold.hpp"

namespace opdock::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";

void check_name(const std::string& name) {
  constexpr size_t longest = 64;
  if (name.find_first_of(letters) != 0 || name.size() > longest ||
      name.find_first_not_of(std::string(letters) + "0123456789_-") != std::string::npos) {
    throw UsageError(
        fmt::format("'{}' cannot name a backend; write a lower-case letter, and then up to {} "
                    "lower-case letters, digits, '_' or '-'",
                    name, longest - 1));
  }
  // Whether or not this installation has them, since a user's may.
  constexpr std::array<std::string_view, 6> reserved{"auto",   "cpu", "cuda",
                                                     "gpusim", "hip", "reference"};
  if (std::ranges::count(reserved, name) != 0) {
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("the name '{}' is taken by opdock itself; choose another", name));
  }
  for (const od_plugin_file* file : plugin_files()) {
    if (file->name != name) continue;
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("the name '{}' is taken by {}; choose another", name, file->path));
  }
}

std::string word_for(const fs::path& path) { return shell_word(path.string()); }

}  // namespace

int new_backend(const Options& options) {
  const std::string& name = options.subject;
  check_name(name);
  const Path folder(options.out.empty() ? name : options.out);
  const std::vector<std::string> files = write_scaffold(name, folder);
  std::cout << fmt::format("Wrote {} to {}. Next:\n\n", fmt::join(files, ", "), folder.string());

  const fs::path source = fs::absolute(folder).lexically_normal();
  const fs::path build = source / "build";
  fs::path prefix = own_prefix();
  if (!fs::exists(prefix / "lib" / "cmake" / "opdock")) {
    const fs::path installation = prefix / "installed";
    std::cout << fmt::format("  cmake --install {} --prefix {}\n", word_for(prefix),
                             word_for(installation));
    prefix = installation;
  }
  std::cout << fmt::format(
      "  cmake -S {0} -B {1} -DCMAKE_PREFIX_PATH={2}\n"
      "  cmake --build {1}\n"
      "  {3} conform --plugin {4}\n",
      word_for(source), word_for(build), word_for(prefix), word_for(prefix / "bin" / "opdock"),
      word_for(build / ("opdock-" + name + OPDOCK_PLUGIN_SUFFIX)));
  return 0;
}

}  // namespace opdock::tools
