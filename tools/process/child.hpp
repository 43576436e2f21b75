// Runs this program again, so that a crash or a hang costs only the child.
#pragma once

#include <utility>

#include "process/process.hpp"

namespace opdock::tools {

class Child {
 public:
  using Seconds = std::chrono::duration<double>;

  /// `environment` is added to this process's own.
  explicit Child(std::vector<std::string> arguments,
                 const std::map<std::string, std::string>& environment = {})
      : process_(Process::start(std::move(arguments), environment)) {}

  void send(std::string_view text) const { process_->channel().write(text); }
  /// Absent if the child has ended, or stays silent for `limit`, in which case it is killed.
  std::optional<std::string> receive(Seconds limit);
  /// Tells the child that nothing more will come, and waits for it to exit.
  void finish(Seconds limit);

  /// Empty while it runs and after it has exited with status 0; else such as "crashed (Aborted)".
  const std::string& failure() const { return failure_; }
  bool has_hung() const { return has_hung_; }
  /// The last few thousand bytes that it has printed since this was last called.
  std::string take_output();

 private:
  bool has_exited();
  void end(std::string failure);

  std::unique_ptr<Process> process_;
  uint64_t output_taken_ = 0;
  std::string failure_;
  bool has_ended_ = false;
  bool has_hung_ = false;
};

}  // namespace opdock::tools
