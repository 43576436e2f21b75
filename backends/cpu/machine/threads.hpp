// Sharing work between the threads of OpenMP, whose pool oneDNN uses too.
#pragma once

#include <cstdint>

namespace opdock::cpu {

/// How many threads of `budget` are worth waking for `work`, counted in elements that each get a
/// cheap operation.
int threads_for(int64_t work, int budget);

namespace detail {
using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end, int part);
void run_parts(int parts, int64_t count, RangeFunction function, const void* body);
}  // namespace detail

/// Cuts [0, count) into at most `threads` parts, calls `body(begin, end, part)` for each, and
/// throws the first of their exceptions.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  const detail::RangeFunction function = [](const void* erased, int64_t begin, int64_t end,
                                            int part) {
    (*static_cast<const Body*>(erased))(begin, end, part);
  };
  if (threads > 1 && count > 1) {
    detail::run_parts(count < threads ? static_cast<int>(count) : threads, count, function, &body);
  } else {
    function(&body, 0, count, 0);
  }
}

/// Sets the calling thread's OpenMP thread count, which is all that oneDNN goes by, for a scope.
class ThreadBudget {
 public:
  explicit ThreadBudget(int threads);
  ThreadBudget(const ThreadBudget&) = delete;
  ThreadBudget& operator=(const ThreadBudget&) = delete;
  ~ThreadBudget();

 private:
  int previous_;
};

/// Call it once.
void keep_threads_usable_after_fork();

}  // namespace opdock::cpu
