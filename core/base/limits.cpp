#include "base/limits.hpp"

#include <opdock/c/limits.h>

#include <chrono>

#include "base/counted.hpp"
#include "base/process.hpp"
#include "base/status.hpp"

struct od_cancellation : opdock::core::RefCounted<od_cancellation> {
  using Clock = std::chrono::steady_clock;

  explicit od_cancellation(uint64_t its_timeout_ms) : timeout_ms(its_timeout_ms) {}

  void check() const {
    using opdock::core::fail;
    if (is_requested.load(std::memory_order_relaxed)) fail(OD_CANCELLED, "it was cancelled");
    if (timeout_ms == 0) return;
    const auto passed = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start);
    if (std::cmp_greater_equal(passed.count(), timeout_ms))
      fail(OD_CANCELLED, "it was cancelled after its timeout of {} ms", timeout_ms);
  }

  std::atomic<bool> is_requested = false;
  uint64_t timeout_ms;
  Clock::time_point start = Clock::now();
};

namespace opdock::core {
namespace {

struct ThreadLimits {
  ~ThreadLimits() { limited_threads -= uint32_t{is_counted}; }

  void recount() {
    const bool has_any =
        cancellation.get() != nullptr || interrupt_check != nullptr || allowance != OD_NO_LIMIT;
    limited_threads += uint32_t{has_any} - uint32_t{std::exchange(is_counted, has_any)};
  }

  Ref<od_cancellation> cancellation;
  od_interrupt_check* interrupt_check = nullptr;
  void* interrupt_context = nullptr;
  uint64_t allowance = OD_NO_LIMIT;
  bool is_counted = false;
  bool is_checking = false;
};

}  // namespace

bool is_in_interrupt_check() {
  const ThreadLimits* const limits = per_thread<ThreadLimits>();
  return limits != nullptr && limits->is_checking;
}

void check_limits(uint64_t needed, uint64_t charged) {
  ThreadLimits* const limits = per_thread<ThreadLimits>();
  if (limits == nullptr) return;
  if (limits->interrupt_check != nullptr) {
    const bool was_checking = std::exchange(limits->is_checking, true);
    const int32_t is_interrupted = limits->interrupt_check(limits->interrupt_context);
    limits->is_checking = was_checking;
    if (is_interrupted != 0) fail(OD_CANCELLED, "it was interrupted");
  }
  if (limits->cancellation.get() != nullptr) limits->cancellation->check();
  if (limits->allowance == OD_NO_LIMIT) return;
  if (needed > limits->allowance) {
    fail(OD_OVER_LIMIT, "it takes {} bytes, but only {} are left of the allowance", needed,
         limits->allowance);
  }
  limits->allowance -= charged;
}

}  // namespace opdock::core

using namespace opdock::core;

od_status* od_cancellation_create(uint64_t timeout_ms, od_cancellation** cancellation) {
  return guard([&] {
    od_cancellation*& place = required(cancellation, "the result");
    place = make_ref<od_cancellation>(timeout_ms).detach();
  });
}

void od_cancellation_release(od_cancellation* cancellation) {
  if (cancellation != nullptr) od_cancellation::release(cancellation);
}

void od_cancellation_request(od_cancellation* cancellation) {
  if (cancellation != nullptr) cancellation->is_requested = true;
}

od_status* od_cancellation_set_current(od_cancellation* cancellation, od_cancellation** previous) {
  return guard([&] {
    Ref<od_cancellation> other;
    if (ThreadLimits* const limits = per_thread<ThreadLimits>()) {
      if (cancellation != nullptr) other = share(*cancellation);
      std::swap(other, limits->cancellation);
      limits->recount();
    }
    if (previous != nullptr) *previous = other.detach();
  });
}

od_status* od_set_interrupt_check(od_interrupt_check* check, void* context,
                                  od_interrupt_check** previous, void** previous_context) {
  return guard([&] {
    od_interrupt_check* check_before = nullptr;
    void* context_before = nullptr;
    if (ThreadLimits* const limits = per_thread<ThreadLimits>()) {
      check_before = std::exchange(limits->interrupt_check, check);
      context_before = std::exchange(limits->interrupt_context, context);
      limits->recount();
    }
    if (previous != nullptr) *previous = check_before;
    if (previous_context != nullptr) *previous_context = context_before;
  });
}

od_status* od_set_allowance(uint64_t bytes, uint64_t* left) {
  return guard([&] {
    uint64_t before = OD_NO_LIMIT;
    if (ThreadLimits* const limits = per_thread<ThreadLimits>()) {
      before = std::exchange(limits->allowance, bytes);
      limits->recount();
    }
    if (left != nullptr) *left = before;
  });
}
