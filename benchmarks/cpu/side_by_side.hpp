// Times work that several threads do at once.
#pragma once

#include <barrier>
#include <chrono>
#include <future>
#include <vector>

/// Each thread calls `make(its number)`, and then, once all have, what that returned. Gives the
/// seconds of the second part. Thread 0 is the caller's, whose caches are warm.
template <class Make>
double time_side_by_side(int threads, const Make& make) {
  std::barrier meeting(threads);
  const auto part = [&](int number) {
    try {
      const auto work = make(number);
      meeting.arrive_and_wait();
      const auto start = std::chrono::steady_clock::now();
      work();
      meeting.arrive_and_wait();
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    } catch (...) {
      meeting.arrive_and_drop();
      throw;
    }
  };
  std::vector<std::future<double>> others;
  others.reserve(threads);
  for (int number = 1; number < threads; ++number)
    others.push_back(std::async(std::launch::async, part, number));
  const double seconds = part(0);
  for (std::future<double>& other : others) other.get();
  return seconds;
}
