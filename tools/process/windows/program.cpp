#include "process/program.hpp"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#ifdef __MINGW32__
extern "C" {
// Else the C runtime may take a pattern of cases for one of files.
int _dowildcard = 0;
}
#endif

namespace opdock::tools {

void prepare_program() {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  _set_error_mode(_OUT_TO_STDERR);
  // Left to itself, `abort` asks for a crash report, or looks like an exit with the status 3.
  std::signal(SIGABRT, [](int) { TerminateProcess(GetCurrentProcess(), STATUS_FATAL_APP_EXIT); });
  for (std::FILE* stream : {stdin, stdout, stderr}) {
    if (_fileno(stream) >= 0) _setmode(_fileno(stream), _O_BINARY);
  }
  // Into a file it would be buffered, and a crash would lose what a plugin printed last.
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  // The console outlives this program.
  static const UINT code_page = GetConsoleOutputCP();
  if (code_page == 0 || SetConsoleOutputCP(CP_UTF8) == 0) return;
  std::atexit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(code_page);
  });
}

bool can_show_progress() {
  const HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

}  // namespace opdock::tools
