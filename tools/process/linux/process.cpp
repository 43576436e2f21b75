#include "process/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <opdock/error.hpp>
#include <sstream>
#include <thread>

#include "process/linux/child_descriptor.hpp"
#include "process/program.hpp"
#include "system/environment.hpp"

namespace opdock::tools {
namespace {

[[noreturn]] void fail_to(std::string_view action, int error) {
  throw Error(OD_INTERNAL, fmt::format("cannot {}: {}", action, std::strerror(error)));
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!added.contains(std::string(*entry, std::strcspn(*entry, "=")))) all.emplace_back(*entry);
  }
  for (const auto& [name, value] : added) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

/// A program that runs under an emulator needs it to start another.
std::vector<std::string> own_command() {
  std::vector<std::string> words;
  std::istringstream launcher(core::environment("OPDOCK_LAUNCHER"));
  for (std::string word; launcher >> word;) words.push_back(word);
  words.push_back(program_file());
  return words;
}

/// The groups of the children, with 0 in a free place. Ctrl-C does not reach them, and while a
/// child ends with its parent, what the child has started does not.
std::array<std::atomic<pid_t>, 1024> live_groups;

void end_with_groups(int number) {
  for (const std::atomic<pid_t>& place : live_groups) {
    if (const pid_t group = place; group != 0) kill(-group, SIGKILL);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void catch_ending_signals() {
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // nohup and a shell's background jobs ignore some.
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = end_with_groups;
    sigaction(number, &action, nullptr);
  }
}

void replace_live_group(pid_t old, pid_t group) {
  for (std::atomic<pid_t>& place : live_groups) {
    if (pid_t expected = old; place.compare_exchange_strong(expected, group)) return;
  }
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

class LinuxProcess final : public Process {
 public:
  LinuxProcess(std::vector<std::string> command, std::vector<std::string> variables)
      : output_(std::tmpfile()) {
    if (!output_) fail_to("make a temporary file", errno);
    fcntl(output(), F_SETFD, FD_CLOEXEC);
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail_to("make a channel", errno);
    channel_ = std::make_unique<Channel>(ends[0], ends[0]);
    const Channel theirs(ends[1], ends[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output(), STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], child_descriptor);
    // A group of its own, so that what it starts can be ended with it.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = posix_spawnp(&id_, command[0].c_str(), &actions, &attributes,
                                   pointers_to(command).data(), pointers_to(variables).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail_to("start " + command[0], error);
    replace_live_group(0, id_);
  }
  ~LinuxProcess() override { kill(); }

  Channel& channel() override { return *channel_; }

  std::optional<std::string> ending() override {
    siginfo_t end{};
    // Until it is reaped, no other process can have its number.
    if (waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT) != 0) {
      replace_live_group(id_, 0);
      id_ = 0;
    } else if (end.si_pid == 0) {
      return std::nullopt;
    }
    if (end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED)
      return fmt::format("crashed ({})", strsignal(end.si_status));
    return end.si_status == 0 ? "" : fmt::format("exited with status {}", end.si_status);
  }

  void kill() override {
    using Clock = std::chrono::steady_clock;
    if (id_ == 0) return;
    ::kill(-id_, SIGKILL);
    replace_live_group(id_, 0);
    const auto deadline = Clock::now() + longest_death;
    while (waitpid(id_, nullptr, WNOHANG) == 0 && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    id_ = 0;
  }

  uint64_t output_size() const override {
    struct stat status{};
    fstat(output(), &status);
    return static_cast<uint64_t>(status.st_size);
  }

  size_t read_output(uint64_t start, std::span<char> target) const override {
    const ssize_t count = pread(output(), target.data(), target.size(), static_cast<off_t>(start));
    return static_cast<size_t>(std::max<ssize_t>(count, 0));
  }

 private:
  int output() const { return fileno(output_.get()); }

  std::unique_ptr<std::FILE, CloseFile> output_;
  std::unique_ptr<Channel> channel_;
  /// 0 once it has been reaped.
  pid_t id_ = 0;
};

}  // namespace

std::unique_ptr<Process> Process::start(std::vector<std::string> arguments,
                                        const std::map<std::string, std::string>& environment) {
  static std::once_flag once;
  std::call_once(once, catch_ending_signals);
  const std::vector<std::string> program = own_command();
  arguments.insert(arguments.begin(), program.begin(), program.end());
  return std::make_unique<LinuxProcess>(std::move(arguments), environment_with(environment));
}

}  // namespace opdock::tools
