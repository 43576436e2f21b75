#include "dispatch/housing.hpp"

#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "base/status.hpp"
#include "tensor/layout.hpp"

namespace opdock::core {
namespace {

/// Placing the largest first is tighter, but its time is quadratic.
constexpr size_t most_for_largest_first = 1024;

uint64_t checked_end(const Tenant& tenant) {
  const uint64_t end = tenant.offset + tenant.bytes;
  if (end > max_bytes)
    fail(OD_OUT_OF_MEMORY, "the temporaries need over 2^58 bytes; use smaller tensors");
  return end;
}

/// Each takes the lowest gap among the larger ones that are alive with it.
uint64_t house_largest_first(std::span<Tenant> tenants) {
  std::vector<uint32_t> order(tenants.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return std::pair(tenants[b].bytes, a) < std::pair(tenants[a].bytes, b);
  });
  std::vector<Tenant> by_offset;
  by_offset.reserve(tenants.size());
  uint64_t size = 0;
  for (const uint32_t index : order) {
    Tenant& tenant = tenants[index];
    uint64_t offset = 0;
    for (const Tenant& other : by_offset) {
      if (other.offset >= offset + tenant.bytes) break;
      if (other.first <= tenant.last && tenant.first <= other.last)
        offset = std::max(offset, other.offset + other.bytes);
    }
    tenant.offset = offset;
    size = std::max(size, checked_end(tenant));
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Tenant::offset), tenant);
  }
  return size;
}

/// The gaps that dead tenants left.
class Holes {
 public:
  /// The best fit, or else the place at which an arena of `size` bytes grows least.
  uint64_t take(uint64_t bytes, uint64_t size) {
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [room, offset] = *best;
      remove(offset);
      if (room > bytes) add(offset + bytes, room - bytes);
      return offset;
    }
    return take_hole_before(size);
  }

  void give_back(uint64_t offset, uint64_t bytes) {
    uint64_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove(end);
    offset = take_hole_before(offset);
    add(offset, end - offset);
  }

 private:
  void add(uint64_t offset, uint64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  uint64_t remove(uint64_t offset) {
    const uint64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  /// Gives its start, which is `end` if no hole ends there.
  uint64_t take_hole_before(uint64_t end) {
    const auto next = by_offset_.lower_bound(end);
    if (next == by_offset_.begin()) return end;
    const auto [offset, bytes] = *std::prev(next);
    return offset + bytes == end ? end - remove(offset) : end;
  }

  std::map<uint64_t, uint64_t> by_offset_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
};

uint64_t house_in_order(std::span<Tenant> tenants) {
  const auto dies_later = [](const Tenant* a, const Tenant* b) { return a->last > b->last; };
  std::priority_queue<const Tenant*, std::vector<const Tenant*>, decltype(dies_later)> alive;
  Holes holes;
  uint64_t size = 0;
  for (Tenant& tenant : tenants) {
    for (; !alive.empty() && alive.top()->last < tenant.first; alive.pop())
      holes.give_back(alive.top()->offset, alive.top()->bytes);
    tenant.offset = holes.take(tenant.bytes, size);
    size = std::max(size, checked_end(tenant));
    alive.push(&tenant);
  }
  return size;
}

}  // namespace

uint64_t house(std::span<Tenant> tenants) {
  return tenants.size() <= most_for_largest_first ? house_largest_first(tenants)
                                                  : house_in_order(tenants);
}

}  // namespace opdock::core
