// A stable sort by unsigned keys, in a time that grows only as the count does.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>

namespace opdock::cpu {

/// `scratch` has room for as many items. A byte in which all keys agree costs no pass.
template <class Item, class KeyOf>
void radix_sort(std::span<Item> items, Item* scratch, KeyOf key_of) {
  uint64_t differing = 0;
  for (const Item& item : items) differing |= key_of(item) ^ key_of(items[0]);
  std::span<Item> from = items;
  std::span<Item> to(scratch, items.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    const auto digit = [&](const Item& item) { return uint64_t{key_of(item)} >> shift & 0xff; };
    std::array<size_t, 256> places{};
    for (const Item& item : from) ++places[digit(item)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Item& item : from) to[places[digit(item)]++] = item;
    std::swap(from, to);
  }
  if (from.data() != items.data()) std::ranges::copy(from, items.begin());
}

}  // namespace opdock::cpu
