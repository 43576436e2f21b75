// A table from addresses to values that allocates nothing for an entry.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace opdock::core {

/// Keys are not null. Adding one may move the values.
template <class T>
class PointerMap {
 public:
  explicit PointerMap(size_t expected = 0) : slots_(std::bit_ceil(2 * expected + 2)) {
    values_.reserve(expected);
  }

  size_t size() const { return values_.size(); }
  bool contains(const void* key) const { return slots_[position(key)].key != nullptr; }
  /// Null if the key is absent.
  const T* find(const void* key) const {
    const Slot& slot = slots_[position(key)];
    return slot.key != nullptr ? &values_[slot.index].value : nullptr;
  }
  /// Adds a default value if the key is absent.
  T& operator[](const void* key) {
    if (2 * values_.size() + 2 > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    if (slot.key == nullptr) {
      values_.emplace_back();
      slot = {key, values_.size() - 1};
    }
    return values_[slot.index].value;
  }

 private:
  struct Slot {
    const void* key = nullptr;
    size_t index = 0;
  };
  /// So that a bool has an address.
  struct Held {
    T value{};
  };

  /// Of the key, or else of the empty slot where it belongs.
  size_t position(const void* key) const {
    const size_t mask = slots_.size() - 1;
    size_t place = (reinterpret_cast<uintptr_t>(key) * uint64_t{0x9e3779b97f4a7c15} >> 32) & mask;
    while (slots_[place].key != key && slots_[place].key != nullptr) place = (place + 1) & mask;
    return place;
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.key != nullptr) slots_[position(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::vector<Held> values_;
};

}  // namespace opdock::core
