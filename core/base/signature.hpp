// A call's signature as a key, and the bounded cache that it is the key of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace opdock::core {

/// Lookups compare every word, so two signatures are never confused by their hash.
class Signature {
 public:
  void clear() { words_.clear(); }
  void add(uint64_t word) { words_.push_back(word); }
  void add_address(const void* pointer) { add(reinterpret_cast<uintptr_t>(pointer)); }
  void add_list(std::span<const int64_t> values) {
    add(values.size());
    for (const int64_t value : values) add(static_cast<uint64_t>(value));
  }
  void add_bytes(const void* bytes, size_t count) {
    add(count);
    const size_t start = words_.size();
    words_.resize(start + (count + 7) / 8);
    if (count != 0) std::memcpy(&words_[start], bytes, count);
  }

  size_t hash() const {
    uint64_t sum = 0;
    uint64_t factor = 0x9e3779b97f4a7c15;
    for (const uint64_t word : words_) {
      sum += (word ^ (word >> 32)) * factor;
      factor = factor * 5 + 0x632be59bd9b4e01a;
    }
    return sum ^ (sum >> 29);
  }
  bool operator==(const Signature&) const = default;

 private:
  std::vector<uint64_t> words_;
};

/// Forgets the entry that was used longest ago. Not thread-safe.
template <class T>
class SignatureCache {
 public:
  explicit SignatureCache(size_t capacity) : capacity_(capacity) {}

  T* find(const Signature& signature) {
    const auto found = index_.find(&signature);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  /// The signature must be new.
  T& insert(Signature signature, T value) {
    std::list<Entry> added;
    added.push_back({std::move(signature), std::move(value)});
    index_.emplace(&added.front().signature, added.begin());
    entries_.splice(entries_.begin(), added);
    if (entries_.size() > capacity_) {
      index_.erase(&entries_.back().signature);
      entries_.pop_back();
    }
    return entries_.front().value;
  }

 private:
  struct Entry {
    Signature signature;
    T value;
  };
  struct ByValue {
    size_t operator()(const Signature* signature) const { return signature->hash(); }
    bool operator()(const Signature* a, const Signature* b) const { return *a == *b; }
  };

  size_t capacity_;
  std::list<Entry> entries_;
  std::unordered_map<const Signature*, typename std::list<Entry>::iterator, ByValue, ByValue>
      index_;
};

}  // namespace opdock::core
