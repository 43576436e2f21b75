#include "stage.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace opdock::onnx {

uint64_t Stage::next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

StageRef StageCache::move_to_front(std::vector<Entry>& entries, const std::string& key) {
  const auto entry = std::ranges::find(entries, key, &Entry::key);
  if (entry == entries.end()) return nullptr;
  std::rotate(entries.begin(), entry, entry + 1);
  return entries.front().stage;
}

StageRef StageCache::find(size_t place, const std::string& key) {
  const std::lock_guard lock(mutex_);
  return move_to_front(places_[place], key);
}

std::shared_ptr<const Precedent> StageCache::precedent(size_t place) {
  const std::lock_guard lock(mutex_);
  return precedents_[place];
}

void StageCache::set_precedent(size_t place, std::shared_ptr<const Precedent> precedent) {
  const std::lock_guard lock(mutex_);
  precedents_[place].swap(precedent);
}

StageRef StageCache::insert(size_t place, std::string key, StageRef stage) {
  StageRef evicted;  // Outlives the lock: releasing a plan may wait for its device.
  const std::lock_guard lock(mutex_);
  std::vector<Entry>& entries = places_[place];
  if (StageRef earlier = move_to_front(entries, key)) return earlier;
  entries.insert(entries.begin(), {std::move(key), stage});
  if (entries.size() > capacity) {
    evicted = std::move(entries.back().stage);
    entries.pop_back();
  }
  return stage;
}

}  // namespace opdock::onnx
