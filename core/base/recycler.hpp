// Memory for the small objects that each call makes and drops, kept by the thread that freed it.
#pragma once

#include <array>
#include <cstddef>
#include <new>

#include "base/process.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define OPDOCK_HEAP_IS_WATCHED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define OPDOCK_HEAP_IS_WATCHED
#endif
#endif

namespace opdock::core {

/// A standard allocator, of one object at a time.
template <class T>
class Recycler {
 public:
  using value_type = T;

  Recycler() = default;
  template <class Other>
  Recycler(const Recycler<Other>& /*other*/) {}

  static T* allocate(size_t /*one*/) {
    Spares* spares = per_thread<Spares>();
    const bool has_spare = spares != nullptr && spares->count != 0;
    return static_cast<T*>(has_spare ? spares->blocks[--spares->count] : ::operator new(sizeof(T)));
  }
  static void deallocate(T* block, size_t /*one*/) noexcept {
    Spares* spares = per_thread<Spares>();
    if (spares == nullptr || spares->count == most_spares) return ::operator delete(block);
    spares->blocks[spares->count++] = block;
  }
  bool operator==(const Recycler&) const = default;

 private:
#ifdef OPDOCK_HEAP_IS_WATCHED
  static constexpr size_t most_spares = 0;  // A spare would hide a use after free.
#else
  static constexpr size_t most_spares = 32;
#endif

  struct Spares {
    ~Spares() {
      while (count != 0) ::operator delete(blocks[--count]);
    }

    size_t count = 0;
    std::array<void*, 32> blocks{};
  };
};

}  // namespace opdock::core
