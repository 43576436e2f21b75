// See c/limits.h.
#pragma once

#include <opdock/c/limits.h>

#include <chrono>
#include <opdock/cpp/handle.hpp>

namespace opdock {

class Cancellation {
 public:
  Cancellation() : raw_(detail::result_of<od_cancellation*>(od_cancellation_create, 0)) {}
  explicit Cancellation(std::chrono::milliseconds timeout)
      : raw_(detail::result_of<od_cancellation*>(od_cancellation_create,
                                                 timeout.count() > 0 ? timeout.count() : 1)) {}

  od_cancellation* raw() const { return raw_.get(); }
  void request() const noexcept { od_cancellation_request(raw()); }

 private:
  detail::Owned<od_cancellation, od_cancellation_release> raw_;
};

/// Makes a cancellation the thread's current one while it lives.
class CancellationScope {
 public:
  explicit CancellationScope(const Cancellation& cancellation)
      : previous_(
            detail::result_of<od_cancellation*>(od_cancellation_set_current, cancellation.raw())) {}
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope() { od_status_free(od_cancellation_set_current(previous_.get(), nullptr)); }

 private:
  detail::Owned<od_cancellation, od_cancellation_release> previous_;
};

/// Adds an interrupt check to the thread while it lives. The one before it is still asked.
class InterruptScope {
 public:
  InterruptScope(od_interrupt_check* own, void* context) : own_(own), context_(context) {
    check(od_set_interrupt_check(ask_both, this, &previous_, &previous_context_));
  }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() {
    od_status_free(od_set_interrupt_check(previous_, previous_context_, nullptr, nullptr));
  }

 private:
  static int32_t ask_both(void* scope) {
    const auto& self = *static_cast<const InterruptScope*>(scope);
    if (self.own_ != nullptr && self.own_(self.context_) != 0) return 1;
    return self.previous_ != nullptr ? self.previous_(self.previous_context_) : 0;
  }

  od_interrupt_check* own_;
  void* context_;
  od_interrupt_check* previous_ = nullptr;
  void* previous_context_ = nullptr;
};

/// Lowers the thread's allowance while it lives. What is used meanwhile counts for the outer one.
class AllowanceScope {
 public:
  explicit AllowanceScope(uint64_t bytes)
      : outer_(detail::result_of<uint64_t>(od_set_allowance, bytes)), own_(bytes) {
    if (!is_the_tighter()) check(od_set_allowance(own_ = outer_, nullptr));
  }
  AllowanceScope(const AllowanceScope&) = delete;
  AllowanceScope& operator=(const AllowanceScope&) = delete;
  ~AllowanceScope() {
    uint64_t left = own_;
    od_status_free(od_set_allowance(outer_, &left));
    if (outer_ != OD_NO_LIMIT) od_status_free(od_set_allowance(outer_ - (own_ - left), nullptr));
  }

  /// Whether an OD_OVER_LIMIT is due to this scope, and not to the allowance around it.
  bool is_the_tighter() const { return own_ < outer_; }

 private:
  uint64_t outer_;
  uint64_t own_;
};

}  // namespace opdock
