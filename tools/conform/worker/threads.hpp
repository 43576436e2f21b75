// Puts a plugin under several threads at once.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace opdock::conform {

/// Each thread repeats `round(its number)` for long enough that they interleave even on one core.
/// Throws the first failure.
inline void run_together(size_t count, const std::function<void(size_t)>& round) {
  constexpr std::chrono::milliseconds span{40};
  std::vector<std::exception_ptr> failures(count);
  // MinGW's std::latch can miss its wake-up.
  std::atomic<size_t> ready = 0;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i](const std::stop_token& abandoned) {
      for (++ready; ready != count; std::this_thread::yield()) {
        if (abandoned.stop_requested()) return;
      }
      const auto end = std::chrono::steady_clock::now() + span;
      try {
        do {
          round(i);
        } while (std::chrono::steady_clock::now() < end);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    });
  }
  for (std::jthread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace opdock::conform
