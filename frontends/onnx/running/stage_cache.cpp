#include "running/stage_cache.hpp"

#include <algorithm>
#include <utility>

namespace opdock::onnx {
namespace {

/// About what a stage keeps alive that the model would not hold without it.
uint64_t held_bytes_of(const Stage& stage) {
  uint64_t bytes = stage.key.size() * sizeof(int64_t) + stage.prologue.held_bytes() +
                   (stage.plan ? stage.plan->info().held_bytes : 0);
  for (const auto& [value, constant] : stage.constants) {
    if (const auto* sequence = std::get_if<TensorSequence>(constant.container())) {
      for (const Tensor& item : sequence->items()) bytes += sizeof(HostInts) + item.byte_count();
    } else if (constant.tensor()) {
      bytes += sizeof(HostInts) + constant.tensor().byte_count();
    }
  }
  return bytes;
}

size_t hash_of(const StageKey& key) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t)});
}

}  // namespace

StageRef StageCache::move_to_front(std::vector<Entry>& entries, const StageQuery& query) {
  const size_t hash = hash_of(query.key);
  const auto entry = std::ranges::find_if(
      entries, [&](const Entry& each) { return each.hash == hash && query.accepts(*each.stage); });
  if (entry == entries.end()) return nullptr;
  entry->last_use = ++uses_;
  std::rotate(entries.begin(), entry, entry + 1);
  return entries.front().stage;
}

StageRef StageCache::find(Place place, const StageQuery& query) {
  const std::lock_guard lock(mutex_);
  return move_to_front(places_[place], query);
}

std::vector<StageCache::Entry>* StageCache::place_to_trim() {
  uint64_t allowed = allowance_;
  const bool have_shapes_returned = allowance_ > first_allowance;
  uint64_t held = 0;
  std::vector<Entry>* oldest = nullptr;
  for (auto& [place, entries] : places_) {
    if (entries.size() > capacity) return &entries;
    if (entries.empty()) continue;
    const uint64_t spare = spare_stages * entries.front().bytes;
    allowed = std::max(allowed, have_shapes_returned ? spare : std::min(spare, largest_allowance));
    for (size_t i = 1; i < entries.size(); ++i) held += entries[i].bytes;
    if (entries.size() > 1 &&
        (oldest == nullptr || entries.back().last_use < oldest->back().last_use))
      oldest = &entries;
  }
  return held > allowed ? oldest : nullptr;
}

StageRef StageCache::insert(Place place, const StageQuery& query, Stage stage) {
  stage.key = query.key;
  const uint64_t bytes = held_bytes_of(stage);
  // These two outlive the lock, since releasing a plan may wait for its device.
  const auto kept = std::make_shared<Stage>(std::move(stage));
  std::vector<StageRef> evicted;
  const std::lock_guard lock(mutex_);
  std::vector<Entry>& entries = places_[place];
  if (StageRef earlier = move_to_front(entries, query)) return earlier;
  if (!query.accepts(*kept)) throw Error(OD_INTERNAL, "a stage fails the guards of its own trace");
  kept->serial = static_cast<int64_t>(++uses_);
  entries.insert(entries.begin(), {hash_of(query.key), kept, bytes, uses_});
  if (std::ranges::count(evicted_hashes_, entries.front().hash) != 0)
    allowance_ = std::min(allowance_ + bytes, largest_allowance);
  while (std::vector<Entry>* trimmed = place_to_trim()) {
    if (evicted_hashes_.size() == capacity) evicted_hashes_.pop_front();
    evicted_hashes_.push_back(trimmed->back().hash);
    evicted.push_back(std::move(trimmed->back().stage));
    trimmed->pop_back();
  }
  return kept;
}

}  // namespace opdock::onnx
