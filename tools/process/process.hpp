// Another run of this program, as the system sees it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "process/channel.hpp"

namespace opdock::tools {

class Process {
 public:
  /// `environment` is added to this process's own. What the new one prints goes to a file, and not
  /// to a pipe, so that it never waits for a reader.
  static std::unique_ptr<Process> start(std::vector<std::string> arguments,
                                        const std::map<std::string, std::string>& environment);
  /// Kills it.
  virtual ~Process() = default;

  virtual Channel& channel() = 0;
  /// Absent while it runs; empty after the status 0; else such as "crashed (Aborted)".
  virtual std::optional<std::string> ending() = 0;
  /// With whatever it has started. It may have ended already.
  virtual void kill() = 0;

  virtual uint64_t output_size() const = 0;
  /// Gives the number of bytes that it has read.
  virtual size_t read_output(uint64_t start, std::span<char> target) const = 0;

 protected:
  /// A process that is stuck in a driver may never die.
  static constexpr std::chrono::milliseconds longest_death{10000};
};

}  // namespace opdock::tools
