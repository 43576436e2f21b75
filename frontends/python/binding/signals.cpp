#include "signals.hpp"

#include <algorithm>
#include <atomic>

namespace opdock::python {
namespace {

using namespace std::chrono_literals;

thread_local bool is_main_thread = false;
std::atomic<bool> handlers_are_running = false;

// Python tells of a signal only under its lock, for which a busy thread can keep this one waiting
// for milliseconds. So the pause between two looks grows with the last wait, to keep the cost low.
constexpr std::chrono::nanoseconds shortest_pause = 200us;
constexpr std::chrono::nanoseconds longest_pause = 200ms;
constexpr int pause_per_wait = 20;
std::chrono::nanoseconds pause_between_looks = shortest_pause;

}  // namespace

void find_main_thread() {
  // Any thread may import the package, but Python makes pending calls on the main one.
  Py_AddPendingCall(
      [](void*) {
        is_main_thread = true;
        return 0;
      },
      nullptr);
  const nb::module_ os = nb::module_::import_("os");
  if (!nb::hasattr(os, "register_at_fork")) return;
  const nb::object adopt = nb::cpp_function([] {
    if (!std::exchange(is_main_thread, true)) handlers_are_running = false;
  });
  os.attr("register_at_fork")(nb::arg("after_in_child") = adopt);
}

bool is_in_signal_handler() {
  return handlers_are_running.load(std::memory_order_relaxed) && is_main_thread;
}

SignalWatch::SignalWatch(PyThreadState* state, std::exception_ptr& raised)
    : state_(state), raised_(raised) {
  if (!is_main_thread) return;
  due_ = Clock::now() + pause_between_looks;
  scope_.emplace(is_interrupted, this);
}

int32_t SignalWatch::is_interrupted(void* context) {
  auto& self = *static_cast<SignalWatch*>(context);
  if (!self.raised_ && !handlers_are_running && Clock::now() >= self.due_) self.run_handlers();
  return self.raised_ ? 1 : 0;
}

void SignalWatch::run_handlers() {
  const Clock::time_point start = Clock::now();
  reacquire_gil(state_);
  pause_between_looks = std::clamp<std::chrono::nanoseconds>(
      pause_per_wait * (Clock::now() - start), shortest_pause, longest_pause);
  handlers_are_running = true;
  if (PyErr_CheckSignals() != 0) raised_ = std::make_exception_ptr(nb::python_error());
  handlers_are_running = false;
  PyEval_SaveThread();
  due_ = Clock::now() + pause_between_looks;
}

}  // namespace opdock::python
