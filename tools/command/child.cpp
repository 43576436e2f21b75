#include "command/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/dll/runtime_symbol_info.hpp>
#include <csignal>
#include <cstring>
#include <opdock/error.hpp>

namespace opdock::tools {
namespace {

/// Returns the child, whose standard output is `sink`.
pid_t spawn(std::vector<std::string>& arguments, int sink) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sink, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw Error(OD_INTERNAL,
                fmt::format("cannot start {}: {}", arguments[0], std::strerror(error)));
  return child;
}

/// Appends what can be read within a few milliseconds. False if nothing came.
bool read_some(int source, std::string& output) {
  pollfd wait{source, POLLIN, 0};
  std::array<char, 4096> chunk{};
  const ssize_t count = poll(&wait, 1, 2) > 0 ? read(source, chunk.data(), chunk.size()) : 0;
  if (count > 0) output.append(chunk.data(), static_cast<size_t>(count));
  return count > 0;
}

struct Pipe {
  Pipe() {
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw Error(OD_INTERNAL, fmt::format("cannot make a pipe: {}", std::strerror(errno)));
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends) close(end);
  }

  std::array<int, 2> ends{};
};

}  // namespace

ChildResult run_self(std::vector<std::string> arguments, std::chrono::seconds limit) {
  arguments.insert(arguments.begin(), boost::dll::program_location().string());
  const Pipe pipe;
  const pid_t child = spawn(arguments, pipe.ends[1]);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  ChildResult result;
  int status = 0;
  // Waits for the child, not for the end of its output, which a helper of a driver may hold open.
  while (waitpid(child, &status, WNOHANG) == 0) {
    read_some(pipe.ends[0], result.output);
    if (std::chrono::steady_clock::now() < deadline) continue;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    result.failure = fmt::format("hung for {} s", limit.count());
    return result;
  }
  while (read_some(pipe.ends[0], result.output) && std::chrono::steady_clock::now() < deadline) {
  }
  if (WIFSIGNALED(status)) {
    result.failure = fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) != 0) {
    result.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  return result;
}

}  // namespace opdock::tools
