// The plans that a model used most recently.
#pragma once

#include <cstddef>
#include <mutex>
#include <opdock/cpp/plan.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opdock::onnx {

/// Thread-safe. Plans are made outside it, so a new shape holds up no other thread.
class PlanCache {
 public:
  /// Each plan holds an arena of its own.
  static constexpr size_t capacity = 16;

  std::optional<Plan> find(const std::string& key);
  /// Gives the plan that is kept: another thread's, if that came first.
  Plan insert(std::string key, Plan plan);

 private:
  struct Entry {
    std::string key;
    Plan plan;
  };

  std::optional<Plan> move_to_front(const std::string& key);

  std::mutex mutex_;
  /// The latest first.
  std::vector<Entry> entries_;
};

}  // namespace opdock::onnx
