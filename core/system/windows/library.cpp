#include "system/library.hpp"

#include <fmt/core.h>
#include <windows.h>

#include <opdock/error.hpp>
#include <set>

#include "system/linkage.hpp"
#include "system/unicode.hpp"

namespace opdock::core {
namespace {

namespace fs = std::filesystem;

/// The program's folder, System32, and the folders of AddDllDirectory. Never the working directory.
constexpr DWORD standard_places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;

/// Else the loader reports some failures in a dialog, and waits.
class WithoutDialogs {
 public:
  WithoutDialogs() {
    SetThreadErrorMode(GetThreadErrorMode() | SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX,
                       &previous_);
  }
  WithoutDialogs(const WithoutDialogs&) = delete;
  WithoutDialogs& operator=(const WithoutDialogs&) = delete;
  ~WithoutDialogs() { SetThreadErrorMode(previous_, nullptr); }

 private:
  DWORD previous_ = 0;
};

fs::path program_folder() {
  constexpr DWORD longest_path = 32768;
  std::wstring path(longest_path, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), longest_path));
  return fs::path(path).parent_path();
}

/// Only the loader knows all those places. The plugin would have loaded this DLL anyway.
bool is_in_a_standard_place(const fs::path& name) {
  return LoadLibraryExW(name.c_str(), nullptr, standard_places) != nullptr ||
         GetLastError() != ERROR_MOD_NOT_FOUND;
}

/// Windows does not say which DLL it missed, so this follows the imports as it does. Empty if all
/// are there.
std::string find_missing(const fs::path& plugin) {
  const fs::path folders[] = {plugin.parent_path(), program_folder()};
  std::vector<fs::path> users{plugin};
  std::set<std::string> seen;
  for (size_t next = 0; next < users.size(); ++next) {
    for (const std::string& library : read_linkage(to_utf8(users[next])).libraries) {
      const fs::path name = from_utf8(library);
      // These name no files, but parts of the system.
      const bool is_api_set = library.starts_with("api-") || library.starts_with("ext-");
      if (is_api_set || !seen.insert(library).second || GetModuleHandleW(name.c_str()) != nullptr)
        continue;
      const size_t known = users.size();
      for (const fs::path& folder : folders) {
        std::error_code error;
        if (users.size() == known && fs::exists(folder / name, error))
          users.push_back(folder / name);
      }
      if (users.size() == known && !is_in_a_standard_place(name))
        return fmt::format("{}, which {} needs,", library, to_utf8(users[next].filename()));
    }
  }
  return "";
}

std::string explain(DWORD error, const fs::path& plugin) {
  const std::string missing = error == ERROR_MOD_NOT_FOUND ? find_missing(plugin) : "";
  if (!missing.empty()) return missing + " was not found; put it beside the plugin";
  const std::string cause = error == ERROR_BAD_EXE_FORMAT
                                ? "it, or a DLL that it needs, is damaged or for another processor"
                                : std::system_category().message(static_cast<int>(error));
  return cause + "; install what it needs";
}

}  // namespace

LibraryFunction* load_function(const std::string& path, const char* name) {
  // The loader finds a DLL's folder only in a full path with backslashes.
  const fs::path file = fs::absolute(from_utf8(path)).make_preferred();
  const WithoutDialogs quiet;
  if (const HMODULE library =
          LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | standard_places))
    return reinterpret_cast<LibraryFunction*>(GetProcAddress(library, name));
  const DWORD error = GetLastError();
  std::string reason;
  try {
    reason = explain(error, file);
  } catch (const Error& unreadable) {
    reason = std::string(unreadable.what()) + "; install it again";
  }
  throw Error(OD_INVALID_FILE, fmt::format("cannot be loaded: {}, or remove {}", reason, path));
}

}  // namespace opdock::core
