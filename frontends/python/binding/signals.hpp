// Runs Python's signal handlers between the kernels of a long call, so that Ctrl-C ends it.
#pragma once

#include <chrono>
#include <exception>
#include <opdock/cpp/limits.hpp>
#include <optional>

#include "boundary.hpp"

namespace opdock::python {

/// Finds the main thread, which alone runs signal handlers, now and after each fork.
void find_main_thread();

/// Whether this thread is in a handler that a SignalWatch started. The runtime is then in the
/// middle of a call on this thread, and cannot take another here.
bool is_in_signal_handler();

/// While it lives, the runtime's work on the main thread pauses for pending signal handlers, and is
/// cancelled if one raises an exception. On other threads it does nothing.
class SignalWatch {
 public:
  /// The thread has released the interpreter's lock, and was given `state` for it. A handler's
  /// exception is stored in `raised`.
  SignalWatch(PyThreadState* state, std::exception_ptr& raised);

 private:
  using Clock = std::chrono::steady_clock;

  static int32_t is_interrupted(void* context);
  void run_handlers();

  PyThreadState* state_;
  std::exception_ptr& raised_;
  Clock::time_point due_;
  std::optional<InterruptScope> scope_;
};

}  // namespace opdock::python
