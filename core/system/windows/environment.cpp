#include "system/environment.hpp"

#include <windows.h>

#include "system/unicode.hpp"

namespace opdock::core {

// Each C runtime of a process has a copy of the variables, so getenv could miss what the
// application has set through another.
std::string environment(const char* name) {
  const std::filesystem::path wide_name = from_utf8(name);
  std::wstring value;
  for (;;) {
    const size_t room = value.size();
    value.resize(
        GetEnvironmentVariableW(wide_name.c_str(), value.data(), static_cast<DWORD>(room)));
    if (value.size() <= room) return to_utf8(value);
  }
}

}  // namespace opdock::core
