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

#ifndef _WIN32
template <class T>
constinit inline thread_local T* thread_instance = nullptr;

/// Apart from `per_thread`, so that what small calls inline is one load and a test.
template <class T>
[[gnu::noinline]] T* make_thread_instance() {
  struct Owner {
    T value;
    ~Owner() { thread_instance<T> = nullptr; }
  };
  thread_local bool made = false;
  if (made) return nullptr;
  thread_local Owner owner;
  made = true;
  return thread_instance<T> = &owner.value;
}
#endif

/// The calling thread's T; null once that thread has begun to exit.
template <class T>
[[gnu::always_inline]] inline T* per_thread() {
#ifdef _WIN32
  // MinGW frees the memory of a thread_local before it runs the destructor.
  static const size_t slot = new_thread_slot();
  std::shared_ptr<void>* value = thread_slot(slot);
  if (value != nullptr && *value == nullptr) *value = std::make_shared<T>();
  return value != nullptr ? static_cast<T*>(value->get()) : nullptr;
#else
  T* instance = thread_instance<T>;
  return instance != nullptr ? instance : make_thread_instance<T>();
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
