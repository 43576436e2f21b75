// Finds the least few of a stream of keys, in memory that does not grow with the stream.
#pragma once

#include <cstring>

#include "order/radix_sort.hpp"

namespace opdock::cpu {

/// A key and the index of its element. The index breaks ties, so any sort is stable.
template <class Key>
struct Ranked;

template <>
struct Ranked<uint64_t> {
  static Ranked of(uint64_t key, uint64_t index) { return {key, index}; }
  uint64_t key() const { return high; }
  int64_t index() const { return static_cast<int64_t>(low); }
  bool operator<(const Ranked& other) const {
    return high != other.high ? high < other.high : low < other.low;
  }
  static void order(Ranked& least, Ranked& other) {
    if (other < least) std::swap(least, other);
  }

  uint64_t high;
  uint64_t low;
};

/// One word, which is compared without a branch.
template <>
struct Ranked<uint32_t> {
  static Ranked of(uint32_t key, uint64_t index) { return {uint64_t{key} << 32 | index}; }
  uint32_t key() const { return static_cast<uint32_t>(word >> 32); }
  int64_t index() const { return static_cast<uint32_t>(word); }
  bool operator<(const Ranked& other) const { return word < other.word; }
  static void order(Ranked& least, Ranked& other) {
    const uint64_t both = least.word ^ other.word;
    least.word = std::min(least.word, other.word);
    other.word = both ^ least.word;
  }

  uint64_t word;
};

/// Collects keys until it has about twice as many as are wanted, and then drops the worse half. The
/// worst that stays is a bound, which soon turns away almost every group of keys at a glance.
/// Entries with equal keys are always in the order of their indices.
template <class Key>
class Shortlist {
 public:
  using Entry = Ranked<Key>;

  /// The most entries that it holds at once, if `offered` keys go by.
  static int64_t capacity_for(int64_t wanted, int64_t offered) {
    return std::min(2 * wanted + 2 * group, offered);
  }

  /// `memory` has room for twice `capacity` entries. At least one is wanted.
  Shortlist(int64_t wanted, Entry* memory, int64_t capacity)
      : wanted_(wanted), entries_(memory), scratch_(memory + capacity) {}

  /// The keys have the indices from `first` on, which are above those of all earlier ones.
  void offer(const Key* keys, int64_t count, int64_t first) {
    for (int64_t start = 0; start < count; start += group) {
      const int64_t end = std::min(start + group, count);
      if (is_bounded_ && end - start == group && !has_any_below(keys + start, bound_)) continue;
      if (size_ >= 2 * wanted_ + group) shorten();
      const Key bound = bound_;
      const bool takes_all = !is_bounded_;
      int64_t size = size_;
      for (int64_t i = start; i < end; ++i) {
        entries_[size] = Entry::of(keys[i], first + i);
        size += static_cast<int64_t>(takes_all | (keys[i] < bound));
      }
      size_ = size;
    }
  }

  /// Takes in the result of a list of later indices, which may already lie in its place. The
  /// capacity must allow for it.
  void append(std::span<const Entry> later) {
    std::memmove(entries_ + size_, later.data(), later.size_bytes());
    size_ += std::ssize(later);
  }

  /// The wanted entries, in order. At least so many must have been offered.
  std::span<const Entry> finish() {
    constexpr int64_t fewest_for_radix = 32 * sizeof(Key);
    const std::span<Entry> result(entries_, wanted_);
    if (size_ > wanted_ || wanted_ <= few) shorten();
    if (wanted_ >= fewest_for_radix) {
      radix_sort(result, scratch_, [](const Entry& entry) { return entry.key(); });
    } else if (wanted_ > few) {
      std::sort(result.begin(), result.end());
    }
    return result;
  }

 private:
  static constexpr int64_t group = 16;
  /// So many fit in registers, where they are kept in order.
  static constexpr int64_t few = 8;

  static bool has_any_below(const Key* keys, Key bound) {
    Key found = 0;
#pragma omp simd reduction(| : found)
    for (int64_t i = 0; i < group; ++i) found |= keys[i] < bound ? ~Key{0} : 0;
    return found != 0;
  }

  void shorten() {
    const Entry worst = wanted_ <= few / 4   ? keep_few<few / 4>()
                        : wanted_ <= few / 2 ? keep_few<few / 2>()
                        : wanted_ <= few     ? keep_few<few>()
                                             : keep_many();
    bound_ = worst.key();
    is_bounded_ = true;
    size_ = wanted_;
  }

  /// Both return the worst entry that stays.
  template <int most>
  Entry keep_few() {
    std::array<Entry, most> best;
    best.fill(Entry::of(~Key{0}, ~Key{0}));
    for (Entry entry : std::span(entries_, size_)) {
#pragma GCC unroll 8
      for (Entry& held : best) Entry::order(held, entry);
    }
#pragma GCC unroll 8
    for (int i = 0; i < most; ++i) {
      if (i < wanted_) entries_[i] = best[i];
    }
    return entries_[wanted_ - 1];
  }

  Entry keep_many() {
    std::copy_n(entries_, size_, scratch_);
    std::nth_element(scratch_, scratch_ + wanted_ - 1, scratch_ + size_);
    const Entry worst = scratch_[wanted_ - 1];
    Entry* next = entries_;
    for (const Entry entry : std::span(entries_, size_)) {
      *next = entry;
      next += worst < entry ? 0 : 1;
    }
    return worst;
  }

  int64_t wanted_;
  Entry* entries_;
  Entry* scratch_;
  int64_t size_ = 0;
  Key bound_ = 0;
  bool is_bounded_ = false;
};

}  // namespace opdock::cpu
