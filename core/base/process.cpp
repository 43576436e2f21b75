#include "base/process.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace opdock::core {
namespace {

std::atomic<ForkSafeMutex*> newest_mutex = nullptr;
std::atomic<uint32_t> forks = 0;
[[maybe_unused]] std::mutex one_fork_at_a_time;

}  // namespace

ForkSafeMutex::ForkSafeMutex() : next_(newest_mutex.load()) {
  while (!newest_mutex.compare_exchange_weak(next_, this)) {
  }
#ifndef _WIN32
  if (next_ != nullptr) return;
  const auto before = [] {
    one_fork_at_a_time.lock();
    before_fork();
  };
  const auto in_parent = [] {
    after_fork();
    one_fork_at_a_time.unlock();
  };
  pthread_atfork(before, in_parent, [] {
    ++forks;
    after_fork();
    one_fork_at_a_time.unlock();
  });
#endif
}

void ForkSafeMutex::lock() {
  mutex_.lock();
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

void ForkSafeMutex::unlock() {
  owner_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

// Takes all or none, since other threads nest these mutexes in orders of their own. One that the
// forking thread holds already (a driver may fork while it loads) stays that thread's.
void ForkSafeMutex::before_fork() {
  for (ForkSafeMutex* mutex = newest_mutex; mutex != nullptr;) {
    const bool mine = mutex->owner_.load() == std::this_thread::get_id();
    if (mine || mutex->mutex_.try_lock()) {
      mutex->held_for_fork_ = !mine;
      mutex = mutex->next_;
    } else {
      after_fork();
      std::this_thread::yield();
      mutex = newest_mutex;
    }
  }
}

void ForkSafeMutex::after_fork() {
  for (ForkSafeMutex* mutex = newest_mutex; mutex != nullptr; mutex = mutex->next_) {
    if (mutex->held_for_fork_.exchange(false)) mutex->mutex_.unlock();
  }
}

uint32_t fork_depth() { return forks.load(std::memory_order_relaxed); }

}  // namespace opdock::core
