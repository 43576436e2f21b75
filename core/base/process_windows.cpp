// Note [Exit on Windows]
// `exit` runs the program's handlers, then Windows ends all other threads wherever they are, and
// only then do the handlers and destructors of DLLs run, the plugins' first. A driver that is
// called that late waits for threads that are gone. So queued work is finished from among the
// program's handlers, and once DLLs are being unloaded no plugin is called.
#include <windows.h>

#include <deque>

#include "base/process.hpp"

extern "C" BOOLEAN NTAPI RtlDllShutdownInProgress();

namespace opdock::core {
namespace {

using ThreadValues = std::deque<std::shared_ptr<void>>;

DWORD values_index = TLS_OUT_OF_INDEXES;
/// Its address stands for the values of a thread that has begun to exit.
char thread_has_ended;

void end_thread() {
  void* values = TlsGetValue(values_index);
  TlsSetValue(values_index, &thread_has_ended);
  if (values != &thread_has_ended) delete static_cast<ThreadValues*>(values);
}

/// Plugins keep pointers into this library, so it must stay when whoever loaded it lets go.
bool pin_library() {
  HMODULE library = nullptr;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            reinterpret_cast<const wchar_t*>(&values_index), &library) != 0;
}

}  // namespace

size_t new_thread_slot() {
  static std::atomic<size_t> count = 0;
  return count++;
}

std::shared_ptr<void>* thread_slot(size_t slot) {
  void* found = TlsGetValue(values_index);
  if (found == &thread_has_ended) return nullptr;
  if (found == nullptr) TlsSetValue(values_index, found = new ThreadValues);
  ThreadValues& values = *static_cast<ThreadValues*>(found);
  if (slot >= values.size()) values.resize(slot + 1);
  return &values[slot];
}

// std::atexit would add to the handlers of this DLL.
void at_process_exit(void (*handler)()) {
#ifdef _UCRT
  _crt_atexit(handler);
#else
  _onexit(reinterpret_cast<_onexit_t>(handler));
#endif
}

bool libraries_are_unloading() { return RtlDllShutdownInProgress() != 0; }

}  // namespace opdock::core

extern "C" BOOL WINAPI DllMain(HINSTANCE /*library*/, DWORD reason, void* /*reserved*/) {
  using namespace opdock::core;
  if (reason == DLL_THREAD_DETACH) end_thread();
  if (reason != DLL_PROCESS_ATTACH) return TRUE;
  values_index = TlsAlloc();
  return values_index != TLS_OUT_OF_INDEXES && pin_library() ? TRUE : FALSE;
}
