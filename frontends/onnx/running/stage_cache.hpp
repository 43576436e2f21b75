// The stages of a model that were used most recently, bounded in number and in bytes.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "reading/procedure.hpp"
#include "running/stage.hpp"

namespace opdock::onnx {

/// What a run needs of its next stage.
struct StageQuery {
  const StageKey& key;
  const std::vector<NodeValue>& variables;
  std::vector<HostInts>& registers;

  /// If so, `registers` then hold the results of the stage's prologue.
  bool accepts(const Stage& stage) const {
    return stage.key == key && stage.prologue.run(variables, registers);
  }
};

/// It is thread-safe. Stages are traced outside it, so a new shape holds up no other thread.
class StageCache {
 public:
  /// Where a stage starts: a procedure, and a position in it.
  using Place = std::pair<const Procedure*, size_t>;

  /// For each place.
  static constexpr size_t capacity = 16;
  /// Besides the latest stage of each place, which the next run may well need, older ones are kept
  /// within an allowance, or within `spare_stages` times the largest of those latest. The allowance
  /// starts small, which suits shapes that never return, and grows by each stage that is traced
  /// again soon after its eviction. Until one is, the spare stages too are held to the largest
  /// allowance, since each may hold a mask that is quadratic in its length.
  static constexpr uint64_t first_allowance = uint64_t{4} << 20;
  static constexpr uint64_t largest_allowance = uint64_t{32} << 20;
  static constexpr uint64_t spare_stages = 3;

  /// Null if the query accepts none.
  StageRef find(Place place, const StageQuery& query);
  /// Gives the stage that is kept for the query: another thread's, if that came first.
  StageRef insert(Place place, const StageQuery& query, Stage stage);

 private:
  struct Entry {
    /// Of the key. It spares a search the visit to each stage.
    size_t hash;
    StageRef stage;
    uint64_t bytes;
    uint64_t last_use;
  };

  StageRef move_to_front(std::vector<Entry>& entries, const StageQuery& query);
  /// The place whose last entry should go next; null if all may stay.
  std::vector<Entry>* place_to_trim();

  std::mutex mutex_;
  uint64_t uses_ = 0;
  uint64_t allowance_ = first_allowance;
  /// Of the last `capacity` stages that were evicted.
  std::deque<size_t> evicted_hashes_;
  /// The latest first.
  std::map<Place, std::vector<Entry>> places_;
};

}  // namespace opdock::onnx
