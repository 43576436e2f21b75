// Surviving fork and exit.
//
// Note [Immortal state]
// Plugins, devices, operators and all other process-wide state are never destroyed, so a tensor or
// a plan may be released at any point of the process's exit.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>

namespace opdock::core {

/// The one T of the process. See Note [Immortal state].
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

#ifdef _WIN32
size_t new_thread_slot();
/// The calling thread's value there; null once that thread has begun to exit.
std::shared_ptr<void>* thread_slot(size_t slot);

/// See Note [Exit on Windows].
void at_process_exit(void (*handler)());
bool libraries_are_unloading();
#else
inline void at_process_exit(void (*handler)()) { std::atexit(handler); }
inline bool libraries_are_unloading() { return false; }
#endif

/// The calling thread's T; null once that thread has begun to exit.
template <class T>
T* per_thread() {
#ifdef _WIN32
  // MinGW frees the memory of a thread_local before it runs the destructor.
  static const size_t slot = new_thread_slot();
  std::shared_ptr<void>* value = thread_slot(slot);
  if (value != nullptr && *value == nullptr) *value = std::make_shared<T>();
  return value != nullptr ? static_cast<T*>(value->get()) : nullptr;
#else
  thread_local T* instance = nullptr;
  thread_local bool made = false;
  if (instance == nullptr && !made) {
    struct Owner {
      T value;
      ~Owner() { instance = nullptr; }
    };
    thread_local Owner owner;
    instance = &owner.value;
    made = true;
  }
  return instance;
#endif
}

/// A mutex that no other thread holds in a forked child. It must be immortal.
class ForkSafeMutex {
 public:
  ForkSafeMutex();

  void lock();
  void unlock();

 private:
  static void before_fork();
  static void after_fork();

  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
  std::atomic<bool> held_for_fork_ = false;
  ForkSafeMutex* next_ = nullptr;
};

/// How many forks lie between this process and the one that first loaded the library.
uint32_t fork_depth();

/// Once set, plugins may have destroyed their own state, so nothing of theirs is freed any more.
inline std::atomic<bool> process_is_exiting = false;

}  // namespace opdock::core
