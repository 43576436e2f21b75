// Runs this program again, so that a crash or a hang costs only the child.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace opdock::tools {

struct ChildResult {
  std::string output;
  /// Empty if it exited with status 0; else such as "crashed (Segmentation fault)".
  std::string failure;
};

ChildResult run_self(std::vector<std::string> arguments, std::chrono::seconds limit);

}  // namespace opdock::tools
