// Ownership of what the C API hands over.
#pragma once

#include <opdock/c/status.h>

#include <memory>
#include <opdock/error.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opdock {
namespace detail {

template <auto destroy>
struct Destroy {
  template <class T>
  void operator()(T* handle) const {
    destroy(handle);
  }
};

template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroy<destroy>>;

template <class T, auto retain, auto release>
class Counted {
 public:
  Counted() = default;
  /// Takes over the caller's reference.
  explicit Counted(T* handle) : handle_(handle) {}
  Counted(const Counted& other) : handle_(other.handle_) {
    if (handle_ != nullptr) retain(handle_);
  }
  Counted(Counted&& other) noexcept : handle_(other.detach()) {}
  Counted& operator=(Counted other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Counted() {
    if (handle_ != nullptr) release(handle_);
  }

  T* get() const { return handle_; }
  T* operator->() const { return handle_; }
  T& operator*() const { return *handle_; }
  T* detach() { return std::exchange(handle_, nullptr); }

 private:
  T* handle_ = nullptr;
};

[[noreturn]] inline void throw_status(od_status* status) {
  const Owned<od_status, od_status_free> owned(status);
  throw Error(od_status_code(status), od_status_message(status));
}

}  // namespace detail

/// Throws the failure of a C function.
inline void check(od_status* status) {
  if (status != nullptr) detail::throw_status(status);
}

namespace detail {

/// Calls a C function whose last parameter receives its result.
template <class Result, class Function, class... Args>
Result result_of(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

inline std::string take_string(char* text) { return Owned<char, od_string_free>(text).get(); }

template <class T>
std::vector<T> list_all(od_status* (*list)(T*, uint32_t, uint32_t*)) {
  std::vector<T> items;
  for (;;) {
    const auto capacity = static_cast<uint32_t>(items.size());
    items.resize(result_of<uint32_t>(list, items.data(), capacity));
    if (items.size() <= capacity) return items;
  }
}

}  // namespace detail
}  // namespace opdock
