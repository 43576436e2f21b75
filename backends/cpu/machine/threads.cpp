#include "machine/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <new>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace opdock::cpu {

int threads_for(int64_t work, int budget) {
  constexpr int64_t work_per_thread = 32768;  // Some microseconds, which is what a team costs.
  return static_cast<int>(std::clamp<int64_t>(work / work_per_thread, 1, std::max(budget, 1)));
}

void detail::run_parts(int parts, int64_t count, RangeFunction function, const void* body) {
  const auto start_of = [&](int64_t part) {
    return count / parts * part + std::min(part, count % parts);
  };
  std::exception_ptr failure;
  int failed_part = parts;
  // A loop, because OpenMP may grant fewer threads than were asked for.
#pragma omp parallel for num_threads(parts) schedule(static)
  for (int part = 0; part < parts; ++part) {
    try {
      function(body, start_of(part), start_of(part + 1), part);
    } catch (...) {
#pragma omp critical(opdock_cpu_failure)
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

ThreadBudget::ThreadBudget(int threads) : previous_(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

ThreadBudget::~ThreadBudget() { omp_set_num_threads(previous_); }

void keep_threads_usable_after_fork() {
#ifndef _WIN32
  // A child inherits libgomp's record of the forking thread's pool but not the threads, and would
  // wait for them for ever. With that pool ended first, each process starts a new one when needed.
  const auto end_pool = [] { omp_pause_resource_all(omp_pause_soft); };
  if (pthread_atfork(end_pool, nullptr, nullptr) != 0) throw std::bad_alloc();
#endif
}

}  // namespace opdock::cpu
