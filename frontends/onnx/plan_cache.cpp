#include "plan_cache.hpp"

#include <algorithm>
#include <utility>

namespace opdock::onnx {

std::optional<Plan> PlanCache::move_to_front(const std::string& key) {
  const auto entry = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& other) { return other.key == key; });
  if (entry == entries_.end()) return std::nullopt;
  std::rotate(entries_.begin(), entry, entry + 1);
  return entries_.front().plan;
}

std::optional<Plan> PlanCache::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return move_to_front(key);
}

Plan PlanCache::insert(std::string key, Plan plan) {
  std::optional<Entry> evicted;  // Outlives the lock: releasing a plan may wait for its device.
  const std::lock_guard lock(mutex_);
  if (std::optional<Plan> earlier = move_to_front(key)) return *std::move(earlier);
  entries_.insert(entries_.begin(), {std::move(key), plan});
  if (entries_.size() > capacity) {
    evicted = std::move(entries_.back());
    entries_.pop_back();
  }
  return plan;
}

}  // namespace opdock::onnx
