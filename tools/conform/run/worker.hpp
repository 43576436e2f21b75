// The coordinator's handle on a worker process, which it replaces whenever one dies.
#pragma once

#include <functional>
#include <mutex>

#include "conform/messages.hpp"
#include "process/child.hpp"

namespace opdock::conform {

/// What all the workers of a run share.
class Workplace {
 public:
  using Seconds = tools::Child::Seconds;
  struct BadExit {
    std::string failure;
    std::string printed;
  };

  Workplace(Setup for_setup, Seconds limit) : setup(std::move(for_setup)), limit_(limit) {}

  /// How long a worker may stay silent. Once a kernel has hung, waiting that long for each further
  /// hang would take hours, so for that operator it is what the slowest trial so far suggests.
  Seconds limit(const std::string& op = "");
  void note_wait(Seconds waited);
  void note_hang(const std::string& op);
  void note_output(const std::string& id, const std::string& text);
  bool has_bad_exit();
  void note_bad_exit(const std::string& failure, const std::string& printed);

  Setup setup;
  std::map<std::string, std::string> environment;
  /// Whether this process serves as the only worker, for a debugger.
  bool is_in_process = false;
  /// The first of each. Read them once the workers have gone.
  std::string output;
  std::string printing_case;
  std::optional<BadExit> bad_exit;

 private:
  std::mutex mutex_;
  Seconds limit_;
  Seconds longest_wait_{};
  std::vector<std::string> hung_;
};

/// One trial, as `Replay` has it.
struct Attempt {
  uint32_t trial;
  /// Empty for the trial as its case draws it. The worker's answer replaces it.
  std::vector<Draw> draws;
};

class Worker {
 public:
  explicit Worker(Workplace& workplace) : workplace_(workplace) {}

  /// The answer to a request that is no case. Throws the worker's error, or how it died.
  Json ask(const Json& request);
  /// `listed` has the case's names. A crash or a hang is a failed result.
  Result run(const Result& listed, Attempt* attempt = nullptr);
  /// Lets the process exit, so that the next case has a fresh one.
  void restart();

 private:
  /// Absent if the worker died.
  std::optional<Json> converse(const Json& request, const std::string& op,
                               const std::function<void(const std::string&)>& on_progress);

  Workplace& workplace_;
  std::unique_ptr<tools::Child> child_;
};

}  // namespace opdock::conform
