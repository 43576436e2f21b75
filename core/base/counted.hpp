// Reference counts that the C API can hold too.
#pragma once

#include <atomic>
#include <cstdint>
#include <opdock/cpp/handle.hpp>
#include <utility>

namespace opdock::core {

template <class Derived>
class RefCounted {
 public:
  static void retain(Derived* object) { object->count_.fetch_add(1, std::memory_order_relaxed); }
  static void release(Derived* object) {
    // A sole owner has nobody to race with, and saves the locked instruction.
    if (object->count_.load(std::memory_order_acquire) == 1 ||
        object->count_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete object;
    }
  }

 private:
  friend Derived;
  RefCounted() = default;

  std::atomic<uint32_t> count_ = 1;
};

template <class T>
using Ref = detail::Counted<T, RefCounted<T>::retain, RefCounted<T>::release>;

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>(new T(std::forward<Args>(args)...));
}

template <class T>
Ref<T> share(T& object) {
  T::retain(&object);
  return Ref<T>(&object);
}

}  // namespace opdock::core
